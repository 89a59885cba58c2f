// Tests for change in a regression model's out-of-sample errors. All are free of units.
// The z-scores are about standard normal while nothing changes, and large once something has.
#pragma once

#include <utility>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// The fewest errors that can serve as a reference.
inline constexpr Index kLeastReference = 20;

// The z-score that errors grew within the last `searched`, and how many came after that.
// It uses only ranks, so an outlier counts no more than any other large error.
std::pair<double, Index> error_rise(const Vector& errors, Index searched);

// The z-score that errors lean one way, or depend linearly on `inputs`. This is how a moved optimum
// first shows, long before the errors are much larger. Some lean is expected of a model that was
// `learned_from` few rows. `lingering` is a known persistence.
double error_tilt(const Vector& errors, const MatrixView& inputs, Index learned_from,
                  double lingering);

// For the errors of one model over a stretch of rows: how many come before the first point at which
// their level, size or tilt changes. All of them, if there is none with a z-score above `alarm`.
Index first_break(const Vector& errors, const MatrixView& inputs, double alarm);

// How many rows count as one, given how like its neighbour each value is. At least 1.
double persistence(const Vector& values);

// The size that this `share` of further errors is expected to stay within. Requires an error.
double size_quantile(const Vector& errors, double share);

// `errors`, with the largest pulled in to where normal ones would end.
Vector winsorised(const Vector& errors);

// For each row of `mixes`, the sum of the roots of the sizes of that mix of the rows of `errors`.
Vector root_losses(const MatrixView& mixes, const MatrixView& errors);

}  // namespace gemcore
