// Dead time and lag, through which the inputs reach the outcome.
// Times are in rows of the usual spacing, and never fall.
#pragma once

#include "gemcore/basis/chebyshev.hpp"

namespace gemcore {

inline constexpr Index kLongestDelay = 256;

// The row whose value arrives at `row`; within a gap, the row after it. It is not before `from`.
inline Index arriving_row(const double* times, Index row, double dead_time, Index from) {
  if (dead_time <= 0) return row;
  while (from < row && times[from] < times[row] - (dead_time + 0.5)) ++from;
  return from;
}

// How much of its value a lag keeps over a `step` of time.
template <class Array>
Array lag_retention(const Array& time_constant, double step) {
  const Array kept = (-step / time_constant.max(1e-9)).exp();
  return (time_constant > 0).select(kept, 0);
}

// The features of the rows of `u` from `first` on, as the outcome feels them: each input comes
// `dead_time` late, and each feature passes through a first-order lag with its `time_constant`.
// `last` holds the features of the row before, or is empty to start settled. An `outcome`, with
// a value for each row of `u`, becomes one more column.
Matrix lagged_features(const MatrixView& u, const VectorView& time, Index first, const Terms& terms,
                       const VectorView& dead_time, const VectorView& time_constant,
                       const VectorView& last, const VectorView& outcome, int threads);

// Moving averages of `values`, each from the values before it, and then one from them all.
Vector trailing_means(const VectorView& values, double rate, double start);

}  // namespace gemcore
