#include "gemcore/points.hpp"

#include <cmath>
#include <limits>

namespace gemcore {
namespace {

inline double scaled(double x, double shift, double scale) {
  const double u = (x - shift) * scale;
  const double known = u == u ? u : 0, capped = known < kInputReach ? known : kInputReach;
  return capped > -kInputReach ? capped : -kInputReach;
}

}  // namespace

Nearest nearest_rows(const MatrixView& points, const MatrixView& rows, bool skip_equal) {
  Nearest nearest{Indices(points.rows()), Vector(points.rows())};
  const double least_counted = skip_equal ? 0 : -1;
  for_each_block(points, [&](const PointBlock& block, Index first, Index count) {
    PerPoint best = PerPoint::Constant(std::numeric_limits<double>::infinity());
    PerPoint which = PerPoint::Zero();
    for (Index k = 0; k < rows.rows(); ++k) {
      const PerPoint distance = squared_distances(block, rows.row(k).data());
      for (Index lane = 0; lane < kBlockPoints; ++lane) {
        const bool nearer = (distance[lane] < best[lane]) & (distance[lane] > least_counted);
        which[lane] = nearer ? static_cast<double>(k) : which[lane];
        best[lane] = nearer ? distance[lane] : best[lane];
      }
    }
    nearest.row.segment(first, count) = which.head(count).cast<Index>();
    nearest.squared_distance.segment(first, count) = best.head(count);
  });
  return nearest;
}

InputScaling InputScaling::standardising(const MatrixView& x) {
  const Index d = x.cols();
  Eigen::ArrayXd count = Eigen::ArrayXd::Zero(d), sum = count, squares = count;
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index j = 0; j < d; ++j) {
      const bool known = x(i, j) == x(i, j);
      count[j] += known ? 1 : 0;
      sum[j] += known ? x(i, j) : 0;
    }
  }
  const Eigen::ArrayXd mean = sum / count.max(1.0);
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index j = 0; j < d; ++j) {
      const double offset = x(i, j) - mean[j];
      squares[j] += offset == offset ? offset * offset : 0;
    }
  }
  const Eigen::ArrayXd spread = (squares / count.max(1.0)).sqrt();
  // Rounding in the mean leaves a constant column with a spread that is not quite zero.
  return {mean, (spread > 1e-13 * mean.abs()).select(spread.inverse(), 0)};
}

Matrix InputScaling::apply(const MatrixView& x) const {
  Matrix u(x.rows(), shift.size());
  for (Index i = 0; i < u.rows(); ++i) {
    for (Index j = 0; j < u.cols(); ++j) u(i, j) = scaled(x(i, j), shift[j], scale[j]);
  }
  return u;
}

PointBlock InputScaling::apply_to_block(const PointBlock& x) const {
  PointBlock u(kBlockPoints, shift.size());
  for (Index j = 0; j < u.cols(); ++j) {
    const double by = shift[j], times = scale[j];
    for (Index lane = 0; lane < kBlockPoints; ++lane) u(lane, j) = scaled(x(lane, j), by, times);
  }
  return u;
}

}  // namespace gemcore
