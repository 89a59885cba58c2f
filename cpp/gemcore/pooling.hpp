// Joins opinions into one: a weighted sum of their logarithms, whose weights are learned online.
#pragma once

#include "gemcore/segment.hpp"

namespace gemcore {

inline constexpr Index kMaxOpinions = 8;

// The weights are tracked by an extended Kalman filter. With no covariance they stay as they are.
struct Pool {
  float* trust;       // kMaxOpinions
  float* covariance;  // kMaxOpinions × kMaxOpinions
  float wander;       // the variance that each weight gains with each row
};

// From `count` opinions, as logarithms, writes the class probabilities of each item.
void run_pool(const Pool& pool, const Segment& segment, const Opinions& opinions, Index count,
              double* probabilities);

}  // namespace gemcore
