// The scaling of points, and the distances between them.
#pragma once

#include "gemcore/simd/point_blocks.hpp"

namespace gemcore {

struct Nearest {
  Indices row;
  Vector squared_distance;
};

// For each point, the nearest of `rows`.
Nearest nearest_rows(const MatrixView& points, const MatrixView& rows);

// With `skip_equal`, rows equal to the point do not count; if all are, the distance is 0.
PerPoint nearest_squared_distance(const PointBlock& block, const MatrixView& rows,
                                  bool skip_equal = false);
Vector nearest_distances(const MatrixView& points, const MatrixView& rows, bool skip_equal);

// Each column's extremes, mean, standard deviation and number of values, ignoring NaN. A column
// with no value has NaN for its extremes and 0 for the rest.
struct ColumnSummary {
  explicit ColumnSummary(const MatrixView& x);
  Eigen::ArrayXd low, high, mean, spread, count;
};

// 1 / spread; 0 where the spread is only rounding.
Vector inverse_spread(const Eigen::ArrayXd& spread, const Eigen::ArrayXd& mean);

// Models see (x - shift) * scale, with a missing value as 0 and the rest clipped to this.
inline constexpr double kInputReach = 6;

struct InputScaling {
  Vector shift, scale;

  // To mean 0 and variance 1, ignoring NaN. A constant column gets a scale of 0.
  static InputScaling standardising(const MatrixView& x);

  // Both read only the columns that the scaling was made for; `x` may have gained more.
  Matrix apply(const MatrixView& x) const;
  void apply_to_block(const PointBlock& x, PointBlock& u) const;
};

}  // namespace gemcore
