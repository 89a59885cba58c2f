// Joins opinions into one: a weighted sum of their logarithms, whose weights are learned online.
#pragma once

#include "gemcore/classify/segment.hpp"

namespace gemcore {

inline constexpr Index kFewOpinions = 8, kMaxOpinions = 16;

// A pool's arrays have room for so many opinions, which fills whole vectors.
inline Index pool_size(Index opinions) {
  return opinions <= kFewOpinions ? kFewOpinions : kMaxOpinions;
}

// A label is taken to be random with the chance `noise`, which keeps confidence honest on noisy
// streams. The weights are tracked by an extended Kalman filter and the noise by online EM.
// A weight with no variance, and a noise of 0, stay as they are.
struct Pool {
  float* trust;       // pool_size weights
  float* covariance;  // pool_size × pool_size
  float* noise;
};

// From `count` opinions, as logarithms, writes the class probabilities of each item.
void run_pool(const Pool& pool, const Segment& segment, const Opinions& opinions, Index count,
              double* probabilities);

}  // namespace gemcore
