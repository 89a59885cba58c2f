// Filters along time, after which a model that is linear in its weights has independent errors.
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

// Noise is the sum of three parts. These are the variances that each gains in one row.
struct Noise {
  double white;
  double lingering, retention;  // a first-order autoregression
  double level;                 // a random walk, from an unknown start
};

// What a Kalman filter knows of the level and of the lingering part, in each column.
struct NoiseState {
  Matrix means;  // a row for each of the two; empty before the first reading
  double time = 0, level_variance = 0, covariance = 0, lingering_variance = 0;
};

// Replaces each row by its innovation over that innovation's standard deviation, and returns the
// sum of the logarithms of those. The first reading of all only sets the level, and becomes 0.
double whiten(MatrixRef rows, const VectorView& time, const Noise& noise, NoiseState& state);

// Rows with an outcome, from which dynamics are judged.
struct TimedRows {
  MatrixView u;
  VectorView time, outcome;
  const Indices& used;  // in rising order; the others only feed the lags
  VectorView scales;    // of the used rows, once whitened
};

// The sums of products of those rows' lagged and whitened features, with the outcome last.
Matrix whitened_sums(const TimedRows& rows, const Terms& terms, const VectorView& dead_time,
                     const VectorView& time_constant, const Noise& noise);

// Moving averages of `values`, each from the values before it, and then one from them all.
Vector trailing_means(const VectorView& values, double rate, double start);

}  // namespace gemcore
