// Bayesian logistic regression on a row's tokens and inputs, with a variance for each weight.
#pragma once

#include "gemcore/classify/segment.hpp"

namespace gemcore {

inline constexpr Index kTokenOpinions = 2;
inline constexpr float kPriorVariance = 1;

// What is kept for each weight: the served one, its variance, and the one that late labels judge.
enum WeightPart { kMean, kVariance, kJudged, kWeightParts };

struct TokenEntry {
  std::int64_t key;
  std::int64_t seen;  // the time of its latest row
  float rows;
  float largest;  // size of its value, by which that is divided
};

struct TokenModel {
  float* input_weights;  // bias or input, part, output
  float* weights;        // entry, part, output
  TokenEntry* entries;
  std::int32_t* index;  // a hash table of 1 + an entry's number, twice as long as there is room
  Index room;           // for entries; a power of two. Tokens that find none are not learned
  Index* used;          // entries
  Index* input_seen;    // the time of the latest row that was learned
};

// Enters the used entries in an empty index.
void index_tokens(const TokenModel& model);

// Writes two opinions: of the whole row, and of its tokens alone. It rests until the first token.
void run_token_model(const TokenModel& model, const Segment& segment, const Opinions& opinions);

// How many tokens there are, and how many of those stand for a whole cell.
std::pair<Index, Index> count_tokens(std::span<const double> cells);

}  // namespace gemcore
