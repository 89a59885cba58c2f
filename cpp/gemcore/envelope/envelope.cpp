#include "gemcore/envelope/envelope.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gemcore/linalg/cholesky.hpp"
#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/runtime/parallel.hpp"
#include "gemcore/stats/select.hpp"

namespace gemcore {
namespace {

using Array = Eigen::ArrayXd;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kIterations = 12;
constexpr double kLeastScale = 1e-7;
constexpr double kWarpDamping = 0.5, kLongestWarpStep = 0.5;
constexpr double kSettled = 0.3, kCostOfCoefficient = 1.5;  // in log-likelihood

// Student's t, from nearly normal to heavier than Cauchy. `median` is that of its absolute value.
struct Tail {
  double freedom, median, log_normaliser;
};
constexpr Tail kTails[] = {{8, 0.706, 0.950}, {2, 0.816, 1.040}, {0.7, 1.19, 1.227}};

// One logarithm serves a product of four. The least scale keeps each value far below 1e77.
double sum_of_logs(const Array& values) {
  const Index size = values.size() / 4;
  const auto quarter = [&](Index k) { return values.segment(k * size, size); };
  return (quarter(0) * quarter(1) * quarter(2) * quarter(3)).log().sum() +
         std::log(values.tail(values.size() % 4).prod());
}

Matrix bowl_features(const Matrix& u) {
  Matrix features(u.rows(), u.cols() + 2);
  features << Vector::Ones(u.rows()), u.rowwise().squaredNorm(), u;
  return features;
}

// A Gauss-Newton step, from the cross-products of what the bowls leave of those three columns.
Warp stepped(const Warp& warp, const Matrix& left) {
  const double a = left(1, 1) + kWarpDamping, b = left(1, 2), c = left(2, 2) + kWarpDamping;
  Eigen::Vector2d step(b * left(0, 2) - c * left(0, 1), b * left(0, 1) - a * left(0, 2));
  step /= a * c - b * b;
  step /= std::max(1.0, step.cwiseAbs().maxCoeff() / kLongestWarpStep);
  return step.allFinite() ? warp.with_shape(warp.bend + step[0], warp.power + step[1]) : warp;
}

}  // namespace

EnvelopeFitter::EnvelopeFitter(const Matrix& u, const VectorView& y)
    : features_(bowl_features(u)), y_(y), size_(features_.cols()) {}

Envelope EnvelopeFitter::single(const Warp& warp) const {
  std::vector<Index> all(y_.size());
  std::iota(all.begin(), all.end(), 0);
  return {warp, {{all, {}}}, Array::Zero(y_.size()), Array::Ones(y_.size())};
}

Envelope EnvelopeFitter::resumed(const MeanFunction& previous, const MatrixView& x) const {
  Envelope envelope = single(previous.warp.moved_to(y_));
  envelope.bowls.clear();
  for (const auto& row : previous.bowls.rowwise()) envelope.bowls.push_back({{}, row});
  assign(envelope, bowl_features(previous.scaling.apply(x)), previous.warp.forward(y_));
  return envelope;
}

void EnvelopeFitter::refine(Envelope& envelope, double rival) const {
  envelope.cost = kInfinity;
  for (int left = kIterations; left > 0; --left) {
    check_interrupt();
    const double before = envelope.cost;
    assign(envelope, features_, refit(envelope, true));
    const double gain = before - envelope.cost;
    if (std::abs(gain) < kSettled) break;
    if (left < kIterations - 2 && envelope.cost - 2 * left * std::max(gain, 0.0) > rival) return;
  }
  assign(envelope, features_, refit(envelope, false));
}

double EnvelopeFitter::standard_error(const Envelope& envelope, const Bowl& bowl,
                                      const Vector& u) const {
  Matrix normal = moments(envelope, bowl, Matrix(y_.size(), 0));
  Matrix point = bowl_features(u.transpose());
  factorise(normal);
  solve_lower(normal, point);
  return point.norm();
}

// The weighted cross-products of a bowl's features and `targets`. A trace of ridge keeps them
// positive definite.
Matrix EnvelopeFitter::moments(const Envelope& envelope, const Bowl& bowl,
                               const Matrix& targets) const {
  Matrix rows(std::ssize(bowl.rows), size_ + targets.cols());
  for (Index r = 0; r < rows.rows(); ++r) {
    const Index i = bowl.rows[r];
    const double root = std::sqrt(envelope.weight[i]);
    rows.row(r).head(size_) = root * features_.row(i);
    for (Index j = 0; j < targets.cols(); ++j) rows(r, size_ + j) = root * targets(i, j);
  }
  Matrix products = gram(rows);
  products.diagonal().head(size_).array() += 1e-10 * products(0, 0) + 1e-300;
  return products;
}

// Weighted least squares for the bowls. Returns the warped outcome that they now fit.
Array EnvelopeFitter::refit(Envelope& envelope, bool move_warp) const {
  const Warp warp = envelope.warp;
  const Matrix z = warp.comparable_with_derivatives(y_);
  Matrix left = Matrix::Zero(3, 3);
  std::vector<Matrix> solutions;
  for (const Bowl& bowl : envelope.bowls) {
    const Matrix products = moments(envelope, bowl, z);
    Matrix normal = products.topLeftCorner(size_, size_);
    Matrix solution = products.bottomLeftCorner(3, size_);
    factorise(normal);
    solve_factored(normal, solution);
    left +=
        products.bottomRightCorner(3, 3) - solution.lazyProduct(products.topRightCorner(size_, 3));
    solutions.push_back(std::move(solution));
  }
  if (move_warp) envelope.warp = stepped(warp, left);
  const Eigen::Vector3d mix(1, envelope.warp.bend - warp.bend, envelope.warp.power - warp.power);
  for (Index k = 0; k < std::ssize(solutions); ++k) {
    envelope.bowls[k].coefficients = solutions[k].transpose() * mix;
  }
  return mix[0] * z.col(0) + mix[1] * z.col(1) + mix[2] * z.col(2);
}

// Gives each row to its lowest bowl, dropping bowls that get too few, and weighs the rows.
void EnvelopeFitter::assign(Envelope& envelope, const Matrix& features, const Array& z) const {
  std::vector<Bowl>& bowls = envelope.bowls;
  std::vector<Vector> heights;
  for (const Bowl& bowl : bowls) heights.emplace_back(features * bowl.coefficients);
  while (true) {
    Array lowest = heights[0], owner = Array::Zero(z.size());
    for (Index k = 1; k < std::ssize(bowls); ++k) {
      for (Index i = 0; i < z.size(); ++i)
        owner[i] = heights[k][i] < lowest[i] ? static_cast<double>(k) : owner[i];
      lowest = lowest.min(heights[k].array());
    }
    envelope.residual = z - lowest;
    for (Bowl& bowl : bowls) bowl.rows.clear();
    for (Index i = 0; i < z.size(); ++i) bowls[static_cast<Index>(owner[i])].rows.push_back(i);
    const auto smallest =
        std::ranges::min_element(bowls, {}, [](const Bowl& bowl) { return bowl.rows.size(); });
    if (std::ssize(smallest->rows) >= rows_per_bowl(size_ - 2)) break;
    heights.erase(heights.begin() + (smallest - bowls.begin()));
    bowls.erase(smallest);
  }
  const double spread = std::sqrt((z - z.mean()).square().mean()) + kLeastScale;
  envelope.cost = 0;
  for (Bowl& bowl : bowls) envelope.cost += weigh(envelope, bowl, spread);
}

// Sets a bowl's scale and its rows' weights, and returns its cost. A bowl can pass through as many
// rows as it has coefficients, so its smallest residuals are no evidence: they are charged as if
// unexplained. That is also what limits the number of bowls.
double EnvelopeFitter::weigh(Envelope& envelope, Bowl& bowl, double spread) const {
  const Array squares = envelope.residual(bowl.rows).square();
  Array ordered = squares;
  const Index spare = squares.size() - size_, middle = size_ + spare / 2;
  const double middle_square =
      select_nth({ordered.data(), ordered.data() + ordered.size()}, middle);
  const double median = std::max(std::sqrt(middle_square), kLeastScale * spread);
  double least = kInfinity;
  Tail best = kTails[0];
  for (const Tail& tail : kTails) {
    const double scale = median / tail.median;
    const double cost =
        static_cast<double>(spare) * (std::log(scale) + tail.log_normaliser) +
        (tail.freedom + 1) / 2 * sum_of_logs(1 + squares * (1 / (tail.freedom * scale * scale)));
    if (cost < least) {
      least = cost;
      best = tail;
    }
  }
  bowl.scale = median / best.median;
  const Array weights = (best.freedom + 1) / (best.freedom * bowl.scale * bowl.scale + squares);
  envelope.weight(bowl.rows) = weights;
  return least + static_cast<double>(size_) * (std::log(spread) + kCostOfCoefficient);
}

}  // namespace gemcore
