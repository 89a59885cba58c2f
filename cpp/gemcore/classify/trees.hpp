// Boosted trees as a member of the ensemble: how they are stored, and what they say of a row.
#pragma once

#include <vector>

#include "gemcore/classify/segment.hpp"
#include "gemcore/simd/softmax.hpp"

namespace gemcore {

inline constexpr Index kLeaves = 32;

// A tree's leaves are numbered from left to right, with a bit each. A split sends a row right if
// low < feature <= high, which rules out the leaves to its left; the row's leaf is the first that
// no split rules out (QuickScorer; Lucchese and others, 2015). So no split waits for another.
struct Splits {
  std::int32_t feature[kLeaves];
  float low[kLeaves], high[kLeaves];
  std::uint32_t left_leaves[kLeaves];  // 0 from the first unused split on
};

// The floats that a row's scores take. Two classes need only the second's; more fill whole Lanes.
inline Index score_width(Index classes) { return classes == 2 ? 1 : lanes_for(classes) * kLanes; }

struct Trees {
  const Splits* splits;
  const float* values;  // tree, leaf, score
  Index count;
  Index classes;
};

// Rows are taken so many at a time, and arrays of columns have room for whole blocks.
inline constexpr Index kTreeBlock = 64;

// A matrix with a column of the stream in each of its rows.
template <class Value>
struct Columns {
  Value* data;
  Index stride;

  Value* operator[](Index column) const { return data + column * stride; }
  Columns from(Index row) const { return {data + row, stride}; }
};

// The trees see a categorical column as one feature, which holds the category's code, from 1.
struct FeatureMap {
  std::span<const Index> feature;  // of each input
  const float* code;               // of each input; 0 for a number
  Index features;
};

// Writes raw rows as the first of `features`, for these inputs. What is missing becomes the lowest
// of all.
void write_features(const FeatureMap& map, std::span<const Index> inputs,
                    std::span<const double* const> rows, Columns<float> features);

// Writes the leaf of each row of one block.
void find_leaves(const Splits& splits, Columns<const float> features, std::int32_t* leaves);

// Adds their leaves' values to one block's scores, which are `width` to a row.
void add_leaf_values(const float* values, Index width, const std::int32_t* leaves, float* scores);

// Adds what all the trees say to the scores of the whole blocks that hold `rows`.
void add_scores(const Trees& trees, Columns<const float> features, Index rows, float* scores);

// From the scores of `rows` rows, laid out like them. Of two classes, they are the second's.
void write_probabilities(const float* scores, Index rows, Index classes, float* probabilities);

struct Forest {
  FeatureMap map;
  std::vector<Index> inputs;  // that the trees ask about
  Trees present;
  Trees earlier;  // it predicted the rows whose labels were not known by `fitted`
  Index fitted;   // the time at which the present one took its place
};

// Writes one opinion. A class that the trees do not know gets an even share.
void run_forest(const Forest& forest, const Segment& segment, const Opinions& opinions);

}  // namespace gemcore
