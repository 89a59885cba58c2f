// Joins opinions into one: a weighted sum of their logarithms, whose weights are learned online.
#pragma once

#include "gemcore/segment.hpp"

namespace gemcore {

inline constexpr Index kMaxOpinions = 8;

// A label is taken to be random with the chance `noise`, which keeps confidence honest on noisy
// streams. The weights are tracked by an extended Kalman filter and the noise by online EM.
// A weight with no variance, and a noise of 0, stay as they are.
struct Pool {
  float* trust;       // kMaxOpinions weights
  float* covariance;  // kMaxOpinions × kMaxOpinions
  float* noise;
};

// From `count` opinions, as logarithms, writes the class probabilities of each item.
void run_pool(const Pool& pool, const Segment& segment, const Opinions& opinions, Index count,
              double* probabilities);

}  // namespace gemcore
