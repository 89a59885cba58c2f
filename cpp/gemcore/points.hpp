// Points in blocks, one per SIMD lane, and the distances between points.
#pragma once

#include <algorithm>

#include "gemcore/types.hpp"

namespace gemcore {

// Four vector registers' worth, which hides the latency of a chain of multiply-adds.
inline constexpr Index kBlockPoints = std::max(8, EIGEN_MAX_STATIC_ALIGN_BYTES / 2);

using PerPoint = Eigen::Array<double, kBlockPoints, 1>;
using PointBlock = Eigen::Array<double, kBlockPoints, Eigen::Dynamic>;

// Calls visit(block, first_row, count) on all rows in turn. Spare lanes repeat the last row.
template <class Visit>
void for_each_block(const MatrixView& points, Visit visit) {
  PointBlock block(kBlockPoints, points.cols());
  for (Index first = 0; first < points.rows(); first += kBlockPoints) {
    const Index count = std::min(kBlockPoints, points.rows() - first);
    for (Index lane = 0; lane < kBlockPoints; ++lane) {
      const double* row = points.row(first + std::min(lane, count - 1)).data();
      for (Index j = 0; j < points.cols(); ++j) block(lane, j) = row[j];
    }
    visit(block, first, count);
  }
}

// By direct differences: the matrix-product form loses the small distances of offset data.
EIGEN_ALWAYS_INLINE PerPoint squared_distances(const PointBlock& block, const double* point) {
  PerPoint sum = PerPoint::Zero();
  for (Index j = 0; j < block.cols(); ++j) sum += (block.col(j) - point[j]).square();
  return sum;
}

struct Nearest {
  Indices row;
  Vector squared_distance;
};

// For each point, the nearest of `rows`. With `skip_equal`, rows equal to the point do not count.
Nearest nearest_rows(const MatrixView& points, const MatrixView& rows, bool skip_equal = false);

// Models see (x - shift) * scale, with a missing value as 0 and the rest clipped to this.
inline constexpr double kInputReach = 6;

struct InputScaling {
  Vector shift, scale;

  // To mean 0 and variance 1, ignoring NaN. A constant column gets a scale of 0.
  static InputScaling standardising(const MatrixView& x);

  // Both read only the columns that the scaling was made for; `x` may have gained more.
  Matrix apply(const MatrixView& x) const;
  PointBlock apply_to_block(const PointBlock& x) const;
};

}  // namespace gemcore
