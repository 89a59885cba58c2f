// Readings that lie far beyond the others. All of this ignores NaN.
#pragma once

#include <optional>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

using Flags = Eigen::Array<bool, Eigen::Dynamic, 1>;

// Which readings are not NaN, nor among a few that lie far beyond all the others.
Flags without_outliers(const VectorView& y);

struct OrdinaryRange {
  double low, high;  // of the readings that are no outliers; infinite at an end that has none
  // The highest reading below a gap that is wider than all the range beneath it, if one sets a
  // minority apart.
  std::optional<double> below_gap;
};
OrdinaryRange ordinary_range(const VectorView& y);

// Which rows of `x` lie outside the ranges of the `known` rows by more than this share of them.
Flags outside_ranges(const MatrixView& x, const MatrixView& known, double margin);

}  // namespace gemcore
