#include "gemcore/stats/points.hpp"

#include <cmath>
#include <limits>

namespace gemcore {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Eigen's max and min return their first operand when the second is NaN, which so becomes 0.
template <class Values>
auto clipped(const Values& u) {
  const auto zero = Values::PlainObject::Zero(u.size());
  return zero.max(u).min(kInputReach) + zero.min(u).max(-kInputReach);
}

// 1 where a value is positive, else 0. Eigen 3.4 does not vectorise select().
template <class Values>
auto is_positive(const Values& values) {
  return (values * 1e300).max(0.0).min(1.0);
}

// Calls visit(values, count, first_row) on runs of rows. A loop over one narrow row would not fill
// a vector.
template <class Visit>
void for_each_run(const MatrixView& x, Index rows_at_once, Visit visit) {
  for (Index i = 0; i < x.rows(); i += rows_at_once) {
    visit(x.row(i).data(), std::min(rows_at_once, x.rows() - i) * x.cols(), i);
  }
}

Index rows_per_run(const MatrixView& x) {
  return x.outerStride() == x.cols() && x.rows() > 16 && x.cols() < 64 ? 8 : 1;
}

}  // namespace

Nearest nearest_rows(const MatrixView& points, const MatrixView& rows) {
  Nearest nearest{Indices(points.rows()), Vector(points.rows())};
  for_each_block(points, [&](const PointBlock& block, Index first, Index count) {
    PerPoint best = PerPoint::Constant(kInfinity), which = PerPoint::Zero();
    sums_with_rows(block, rows, kSquaredGap, [&](Index k, const PerPoint& distance) {
      which = which.max(static_cast<double>(k) * is_positive(best - distance));
      best = best.min(distance);
    });
    nearest.row.segment(first, count) = which.head(count).cast<Index>();
    nearest.squared_distance.segment(first, count) = best.head(count);
  });
  return nearest;
}

PerPoint nearest_squared_distance(const PointBlock& block, const MatrixView& rows,
                                  bool skip_equal) {
  constexpr double kFar = std::numeric_limits<double>::max();
  PerPoint best = PerPoint::Constant(kInfinity);
  sums_with_rows(block, rows, kSquaredGap, [&](Index, const PerPoint& distance) {
    if (skip_equal) {
      best = best.min(distance + kFar * (1 - is_positive(distance)));
    } else {
      best = best.min(distance);
    }
  });
  return skip_equal ? (best < kFar).select(best, 0).eval() : best;
}

Vector nearest_distances(const MatrixView& points, const MatrixView& rows, bool skip_equal) {
  Vector distances(points.rows());
  for_each_block(points, [&](const PointBlock& block, Index first, Index count) {
    distances.segment(first, count) =
        nearest_squared_distance(block, rows, skip_equal).head(count).sqrt();
  });
  return distances;
}

ColumnSummary::ColumnSummary(const MatrixView& x) {
  const Index d = x.cols(), run = rows_per_run(x);
  // A column for each row of a run.
  Eigen::ArrayXXd counts = Eigen::ArrayXXd::Zero(d, run), sums = counts, squares = counts;
  Eigen::ArrayXXd lows = counts + kInfinity, highs = -lows;
  for_each_run(x, run, [&](const double* values, Index size, Index) {
    double *known = counts.data(), *sum = sums.data(), *least = lows.data(), *most = highs.data();
#pragma omp simd
    for (Index j = 0; j < size; ++j) {
      const double value = values[j], below = least[j], above = most[j];
      known[j] += value == value ? 1.0 : 0.0;
      sum[j] += value == value ? value : 0.0;
      least[j] = value < below ? value : below;
      most[j] = value > above ? value : above;
    }
  });
  count = counts.rowwise().sum();
  constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
  low = (count > 0).select(lows.rowwise().minCoeff(), kNone);
  high = (count > 0).select(highs.rowwise().maxCoeff(), kNone);
  mean = sums.rowwise().sum() / count.max(1.0);
  const Eigen::ArrayXXd means = mean.replicate(1, run);
  for_each_run(x, run, [&](const double* values, Index size, Index) {
    for (Index j = 0; j < size; ++j) {
      const double offset = values[j] - means.data()[j];
      squares.data()[j] += offset == offset ? offset * offset : 0;
    }
  });
  spread = (squares.rowwise().sum() / count.max(1.0)).sqrt();
  spread = (inverse_spread(spread, mean).array() > 0).select(spread, 0);
}

Vector inverse_spread(const Eigen::ArrayXd& spread, const Eigen::ArrayXd& mean) {
  // Rounding in the mean leaves a constant column with a spread that is not quite zero.
  return (spread > 1e-13 * mean.abs()).select(spread.inverse(), 0);
}

InputScaling InputScaling::standardising(const MatrixView& x) {
  const ColumnSummary columns(x);
  return {columns.mean, inverse_spread(columns.spread, columns.mean)};
}

Matrix InputScaling::apply(const MatrixView& x) const {
  const MatrixView read = x.leftCols(shift.size());
  const Index run = rows_per_run(read);
  const Eigen::ArrayXd shifts = shift.replicate(run, 1), scales = scale.replicate(run, 1);
  Matrix u(read.rows(), read.cols());
  for_each_run(read, run, [&](const double* values, Index size, Index row) {
    Eigen::ArrayXd::Map(u.row(row).data(), size) =
        clipped((Eigen::ArrayXd::Map(values, size) - shifts.head(size)) * scales.head(size));
  });
  return u;
}

[[gnu::flatten]] void InputScaling::apply_to_block(const PointBlock& x, PointBlock& u) const {
  u.resize(kBlockPoints, shift.size());
  for (Index j = 0; j < u.cols(); ++j) u.col(j) = clipped((x.col(j) - shift[j]) * scale[j]);
}

}  // namespace gemcore
