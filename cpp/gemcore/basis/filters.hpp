// Dead time and lag, through which the inputs reach the outcome.
// Times are in rows of the usual spacing, and never fall.
#pragma once

#include "gemcore/basis/chebyshev.hpp"

namespace gemcore {

// The features of the rows of `u` from `first` on, as the outcome feels them: each input comes
// `dead_time` late, and each feature passes through a first-order lag with its `time_constant`.
// `last` holds the features of the row before, or is empty to start settled. An `outcome`, with
// a value for each row of `u`, becomes one more column.
Matrix lagged_features(const MatrixView& u, const VectorView& time, Index first, const Terms& terms,
                       const VectorView& dead_time, const VectorView& time_constant,
                       const VectorView& last, const VectorView& outcome, int threads);

// The same into `features`, for as many rows as it has.
void write_lagged_features(const MatrixView& u, const VectorView& time, Index first,
                           const Terms& terms, const VectorView& dead_time,
                           const VectorView& time_constant, const VectorView& last,
                           MatrixRef features, int threads);

// Moving averages of `values`, each from the values before it, and then one from them all.
Vector trailing_means(const VectorView& values, double rate, double start);

}  // namespace gemcore
