// Joins opinions into one: a weighted sum of their logarithms, whose weights are learned online.
#pragma once

#include "gemcore/classify/segment.hpp"

namespace gemcore {

inline constexpr Index kMaxOpinions = 16;
inline constexpr Index kLatePeriod = 24;  // labels count as late when they take more rows than this

// A class is absent after so many rows. The keeper claims it where the logarithm of its probability
// is above kSure, and a wrong claim suspends that.
inline constexpr Index kAbsentRows = 300, kSuspendedRows = 100;
inline constexpr float kSure = -0.2f;

// The rows of a pool's tallies, which have a column for each opinion.
enum Tally {
  kLeastTrust,  // with late labels
  kKeeper,      // 1 if it speaks for absent classes
  kEcho,        // the latest gradients, summed
  kAudited,     // 1 if the next two are kept
  kError,       // the pool's recent squared error
  kWorth,       // by how much that would be larger without the opinion
  kCorrects,    // 1 if it only corrects the others, and so is no part of their total trust
  kTallies
};

// What a pool estimates: the chance that a label is random, and the mean product of a gradient
// with the echo and with itself.
enum Estimate { kNoise, kAlike, kSquare, kEstimates };

// Random labels fall among the classes by their shares, which keeps confidence honest on noisy
// streams and rare classes rare. The weights are tracked by an extended Kalman filter and the
// noise by online EM. A weight with no variance, and a noise of 0, stay as they are.
struct Pool {
  float* trust;       // kMaxOpinions weights
  float* covariance;  // kMaxOpinions × kMaxOpinions
  float* tallies;
  float* estimates;
  float* shares;         // of the classes
  Index* absent_from;    // the time after which the keeper may claim each class
  const Index* arrived;  // the time of each class's first row
};

// The first of the likeliest classes; -1 if none has a chance.
Index likeliest_class(const double* probabilities, Index classes);

// From `count` opinions, as logarithms, writes the class probabilities of each item.
void run_pool(const Pool& pool, const Segment& segment, const Opinions& opinions, Index count,
              double* probabilities);

}  // namespace gemcore
