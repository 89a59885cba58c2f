// How well each of several dead times and lags accounts for the outcome.
#pragma once

#include "gemcore/basis/chebyshev.hpp"
#include "gemcore/basis/noise.hpp"

namespace gemcore {

struct TimedRows {
  MatrixView u;
  VectorView time, outcome;
  const Indices& used;  // those with an outcome, in rising order; the others only feed the lags
  VectorView scales;    // of the used rows, once whitened
};

// Minus the log-evidence of a linear model in a few lagged and whitened features, whatever the
// size of the noise. A candidate is a row of `dead_times`, by input, and of `time_constants`, by
// feature.
Vector dynamics_misfits(const TimedRows& rows, const Terms& terms, const MatrixView& dead_times,
                        const MatrixView& time_constants, const Noise& noise, int threads);

}  // namespace gemcore
