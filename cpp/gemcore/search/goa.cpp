#include "gemcore/search/goa.hpp"

#include <cmath>

#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

using Row = Eigen::Array<double, 1, Eigen::Dynamic>;

constexpr Index kAgentsPerTask = 32;

// `axes` holds one agent to a column, so that the sums vectorise in any dimension.
void sum_forces(const Matrix& axes, Index begin, Index end, SocialLaw law, Matrix& forces) {
  const Index dimension = axes.rows(), agents = axes.cols();
  const double stretch = 3 / std::sqrt(static_cast<double>(dimension));
  Row distance(agents), strength(agents), weight(agents);
  for (Index i = begin; i < end; ++i) {
    const auto offset = [&](Index axis) { return axes.row(axis).array() - axes(axis, i); };
    distance.setZero();
    for (Index axis = 0; axis < dimension; ++axis) distance += offset(axis).square();
    distance = distance.sqrt();
    const auto r = 1 + stretch * distance;
    strength = law.amplitude * (r * (-1 / law.length)).exp() - (-r).exp();
    weight = strength / distance.max(1e-300);
    for (Index axis = 0; axis < dimension; ++axis) forces(i, axis) = (weight * offset(axis)).sum();
    // Agents clipped into one corner have no direction between them, and would never part.
    for (Index j = 0; j < agents; ++j) {
      if (distance[j] == 0 && j != i) {
        forces(i, (i + j) % dimension) += j > i ? strength[j] : -strength[j];
      }
    }
  }
}

}  // namespace

Matrix social_forces(const MatrixView& positions, SocialLaw law, int threads) {
  const Index agents = positions.rows(), dimension = positions.cols();
  const Matrix axes = positions.transpose();
  Matrix forces(agents, dimension);
  const double seconds_each = 3e-10 * static_cast<double>(agents * (dimension + 12));
  parallel_ranges(agents, kAgentsPerTask, seconds_each, threads, [&](Index first, Index count) {
    sum_forces(axes, first, first + count, law, forces);
  });
  return forces;
}

Matrix goa_move(const MatrixView& positions, const VectorView& best, double attraction,
                SocialLaw law, int threads) {
  Matrix moved = social_forces(positions, law, threads) * (attraction * attraction / 2);
  moved.rowwise() += best.transpose();
  return moved.cwiseMax(0).cwiseMin(1);
}

Matrix dgoa_move(const MatrixView& positions, const VectorView& best, double step,
                 double attraction, SocialLaw law, int threads) {
  // The mean force, since the sum would outweigh the pull of the best in a large swarm. Force and
  // pull then balance at a radius that falls as attraction squared, like that of standard GOA.
  const double share =
      4 * attraction * attraction * attraction / static_cast<double>(positions.rows());
  Matrix velocity = social_forces(positions, law, threads) * share;
  velocity -= attraction * (positions.rowwise() - best.transpose());
  return (positions + step * velocity).cwiseMax(0).cwiseMin(1);
}

}  // namespace gemcore
