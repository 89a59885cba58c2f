#include "gemcore/rbf/meta.hpp"

#include <algorithm>
#include <cmath>

#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/rbf/kmeans.hpp"
#include "gemcore/rbf/rbf.hpp"

namespace gemcore {
namespace {

constexpr int kColdIterations = 8, kWarmIterations = 2;
// In standard deviations of the inputs. Noisy rows give large weights, and gradients to match.
constexpr double kLongestStep = 0.25;

Vector standardised(const Vector& y) {
  const Eigen::ArrayXd centred = y.array() - y.mean();
  const double spread = std::sqrt(centred.square().mean());
  return spread > 0 ? Vector(centred / spread) : Vector(centred);
}

Matrix descend(const Matrix& centres, const Matrix& gradient, double rate) {
  return centres - (rate * gradient).cwiseMax(-kLongestStep).cwiseMin(kLongestStep);
}

// The environment level: one gradient step on the centres, then analytic widths and weights.
RbfNetwork adapt(const MatrixView& u, const VectorView& z, const Matrix& centres,
                 const MetaOptions& options) {
  const RbfNetwork network = solve_network(u, z, centres, options.ridge);
  if (options.inner_rate == 0) return network;
  const Matrix moved = descend(centres, centre_gradient(network, u, z), options.inner_rate);
  return solve_network(u, z, moved, options.ridge);
}

// The meta level, to first order: adapt on half of each task, and take the gradient on the rest.
Matrix meta_gradient(const std::vector<Task>& tasks, const InputScaling& scaling,
                     const Matrix& centres, const MetaOptions& options) {
  Matrix gradient = Matrix::Zero(centres.rows(), centres.cols());
  for (const Task& task : tasks) {
    const Index half = task.y.size() / 2;
    if (half <= centres.rows()) continue;
    const Matrix u = scaling.apply(task.x);
    const Vector z = standardised(task.y);
    RbfNetwork network = adapt(u.topRows(half), z.head(half), centres, options);
    network.activations = activations(u.bottomRows(half), network.centres, network.sharpness);
    gradient += centre_gradient(network, u.bottomRows(half), z.tail(half));
  }
  return gradient;
}

Matrix inherited_centres(const std::optional<MeanFunction>& prior, const InputScaling& scaling) {
  if (!prior || prior->dimension() != scaling.shift.size()) return {};
  const InputScaling& old = prior->scaling;
  const Vector spread = (old.scale.array() > 0).select(old.scale.cwiseInverse(), 0);
  return scaling.apply((prior->centres * spread.asDiagonal()).rowwise() + old.shift.transpose());
}

}  // namespace

Fitted fit_meta_network(const Task& current, const std::vector<Task>& related,
                        const std::optional<MeanFunction>& prior, const MetaOptions& options,
                        std::uint64_t seed) {
  MeanFunction function;
  function.scaling = InputScaling::standardising(current.x);
  const Matrix u = function.scaling.apply(current.x);
  const Vector z = standardised(current.y);
  const double mean = current.y.mean(),
               spread = z.dot(current.y - Vector::Constant(z.size(), mean)) / z.size();
  function.warp = Warp::spanning(Eigen::Vector2d(mean, mean + spread));

  Random random(seed);
  const Matrix start = inherited_centres(prior, function.scaling);
  Matrix centres = kmeans(u, options.centres, start,
                          start.rows() > 0 ? kWarmIterations : kColdIterations, random);
  if (options.meta_rate > 0) {
    const Matrix gradient = meta_gradient(related, function.scaling, centres, options);
    centres = descend(centres, gradient, options.meta_rate);
  }
  const RbfNetwork network = adapt(u, z, centres, options);
  function.metric = Vector::Ones(u.cols());
  function.centres = network.centres;
  function.sharpness = network.sharpness;
  function.weights = network.weights;
  function.offset = network.offset;

  Vector residual = z - network.fitted();
  Index parameters = options.centres + 1;
  if (options.residual) {
    Matrix design(u.rows(), u.cols() + 1);
    design << u, Vector::Ones(u.rows());
    const Vector line = pseudo_inverse_solve(design, residual);
    function.powers = line.head(u.cols()).transpose();
    function.offset += line[u.cols()];
    residual -= design * line;
    parameters += u.cols();
  }
  // Generalised cross-validation; with too few rows for it, the spread of y stands in.
  const double spare = 1 - static_cast<double>(parameters) / static_cast<double>(u.rows());
  return {function, spread * (spare > 0.1 ? Vector(residual / spare) : z)};
}

}  // namespace gemcore
