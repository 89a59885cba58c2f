// Gradient boosting of the softmax loss on stored rows.
#pragma once

#include "gemcore/classify/tree_growing.hpp"

namespace gemcore {

// Its arrays hold whole blocks. The rows that fill up the last one have no weight.
struct TrainingRows {
  Columns<const float> features;
  std::span<const bool> is_category;  // by feature
  const std::int32_t* labels;
  const float* weights;
  float* scores;  // by row: what the trees so far say
  Index count;
  Index classes;
};

// Writes `trees` more trees, and adds them to the rows' scores. With many features, a tree draws
// some in proportion to `priorities`. What each feature's splits gained is added to `gains`.
void boost(const TrainingRows& rows, const TreeShape& shape, const double* priorities,
           std::uint64_t seed, Index trees, Splits* splits, float* values, double* gains);

// A rough time for one tree.
double tree_seconds(const TreeShape& shape, Index rows, Index features, Index classes);

}  // namespace gemcore
