// The Kalman filter after which a model that is linear in its weights has independent errors.
// Times are in rows of the usual spacing, and never fall.
#pragma once

#include <span>
#include <vector>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// Noise is the sum of three parts. These are the variances that each gains in one row.
template <class Value>
struct NoiseOf {
  Value white;
  Value lingering, retention;  // a first-order autoregression
  Value level;                 // a random walk, from an unknown start
};
using Noise = NoiseOf<double>;

// How unsure the filter is of the level and of the lingering part. No reading's value changes that.
template <class Value>
struct Doubt {
  double time;
  Value level, covariance, lingering;
};

// What the filter does with one reading. The defaults are for the first of all, which only sets
// the level.
struct Gain {
  double retention = 0, level = 1, lingering = 0;
  double scale = 0;  // 1 / the standard deviation of the innovation
};

// The news in a reading, by which `level` and `lingering` move on.
template <class Value, class Factor>
Value innovation(const Value& reading, const Factor& retention, const Factor& level_gain,
                 const Factor& lingering_gain, Value& level, Value& lingering) {
  const Value faded = retention * lingering, news = reading - level - faded;
  level += level_gain * news;
  lingering = faded + lingering_gain * news;
  return news;
}

// For readings at these times, which move `doubt` on. If `is_cold` there have been none before.
std::vector<Gain> kalman_gains(const VectorView& time, const Noise& noise, Doubt<double>& doubt,
                               bool is_cold);

// Replaces each row by its scaled innovation. `means` has a row for the level and one for the
// lingering part, which are 0 before the first reading.
void whiten(MatrixRef rows, std::span<const Gain> gains, Matrix& means);

// Minus the log-likelihood of `residuals` under each noise, whatever its size. Squared innovations
// count by their `weights`. Requires a residual.
Vector noise_misfits(const VectorView& residuals, const VectorView& time, const VectorView& weights,
                     std::span<const Noise> noises);

}  // namespace gemcore
