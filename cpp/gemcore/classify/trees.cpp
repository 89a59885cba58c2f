#include "gemcore/classify/trees.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "gemcore/simd/look_up.hpp"

namespace gemcore {
namespace {

constexpr float kLargest = std::numeric_limits<float>::max();
constexpr std::uint32_t kLastLeaf = 1u << (kLeaves - 1);
static_assert(kLeaves == kTableSize);
constexpr Index kFewRows = 6;  // are quicker one by one than as a block

// The number of trailing zeros, read from a float's exponent, since that vectorises.
std::int32_t first_leaf(std::uint32_t ruled_out) {
  const std::uint32_t open = ~ruled_out | kLastLeaf;
  const auto lowest = static_cast<float>(static_cast<std::int32_t>(open & (0 - open)));
  return (std::bit_cast<std::int32_t>(lowest) >> 23 & 0xff) - 127;
}

void add_lanes(const float* values, Index width, float* scores) {
  for (Index k = 0; k < width; k += kLanes) Lanes::Map(scores + k) += Lanes::Map(values + k);
}

// `features` has at least kTableSize places.
[[gnu::flatten]] void add_row_scores(const Trees& trees, std::span<const float> features,
                                     float* __restrict scores) {
  const Index width = score_width(trees.classes);
  for (Index tree = 0; tree < trees.count; ++tree) {
    const Splits& splits = trees.splits[tree];
    float asked[kLeaves];
    if (features.size() == kTableSize) {
      for (Index s = 0; s < kLeaves; s += kLanes)
        Lanes::Map(asked + s) = look_up(features.data(), splits.feature + s);
    } else {
      for (Index s = 0; s < kLeaves; ++s) asked[s] = features[splits.feature[s]];
    }
    std::uint32_t ruled_out = 0;
#pragma GCC unroll 1  // unrolled, it is not vectorised
    for (Index s = 0; s < kLeaves; ++s) {
      const std::uint32_t goes_right = (asked[s] > splits.low[s]) & (asked[s] <= splits.high[s]);
      ruled_out |= splits.left_leaves[s] & (0 - goes_right);
    }
    const float* values = trees.values + (tree * kLeaves + first_leaf(ruled_out)) * width;
    width == 1 ? void(*scores += *values) : add_lanes(values, width, scores);
  }
}

void read_items(const Forest& forest, const Segment& segment, Index first, Index count,
                Columns<float> features) {
  const double* rows[kTreeBlock];
  for (Index i = 0; i < count; ++i) rows[i] = segment.raw(first + i);
  write_features(forest.map, forest.inputs, std::span(rows, count), features);
}

void opine(const Forest& forest, const Trees& trees, const Segment& segment, Index first,
           Index stop, const Opinions& opinions) {
  const Index classes = opinions.classes, width = score_width(trees.classes);
  std::fill(opinions.at(0, first), opinions.at(0, stop), 1.f / classes);
  if (trees.count == 0 || first == stop) return;
  const Index block = stop - first <= kFewRows ? 1 : kTreeBlock;
  const Index cells = lanes_for(block * width) * kLanes;
  std::vector<float> buffer(cells + std::max(forest.map.features * block, kTableSize));
  float* const scores = buffer.data();
  const std::span features = std::span(buffer).subspan(cells);
  for (Index start = first; start < stop; start += block) {
    const Index count = std::min(block, stop - start);
    std::fill_n(scores, cells, 0.f);
    read_items(forest, segment, start, count, {features.data(), block});
    block == 1 ? add_row_scores(trees, features, scores)
               : add_scores(trees, {features.data(), block}, count, scores);
    write_probabilities(scores, count, trees.classes, scores);
    for (Index i = 0; i < count; ++i) {
      float* opinion = opinions.at(0, start + i);
      if (width == 1) {
        opinion[0] = 1 - scores[i];
        opinion[1] = scores[i];
      } else {
        std::copy_n(scores + i * width, trees.classes, opinion);
      }
    }
  }
}

}  // namespace

void write_features(const FeatureMap& map, std::span<const Index> inputs,
                    std::span<const double* const> rows, Columns<float> features) {
  const Index count = std::ssize(rows);
  for (const Index j : inputs) {
    float* feature = features[map.feature[j]];
    if (const float code = map.code[j]; code == 0) {
      for (Index i = 0; i < count; ++i) feature[i] = static_cast<float>(rows[i][j]);
      for (Index i = 0; i < count; ++i)
        feature[i] = std::min(std::max(-kLargest, feature[i]), kLargest);
    } else {
      if (code == 1) std::fill_n(feature, count, -kLargest);
      for (Index i = 0; i < count; ++i) feature[i] = std::isnan(rows[i][j]) ? feature[i] : code;
    }
  }
}

void find_leaves(const Splits& splits, Columns<const float> features, std::int32_t* leaves) {
  std::uint32_t ruled_out[kTreeBlock] = {};
  for (Index s = 0; s < kLeaves && splits.left_leaves[s] != 0; ++s) {
    const float *x = features[splits.feature[s]], low = splits.low[s], high = splits.high[s];
    const std::uint32_t left = splits.left_leaves[s];
    for (Index i = 0; i < kTreeBlock; ++i) {
      ruled_out[i] = (x[i] > low) & (x[i] <= high) ? ruled_out[i] | left : ruled_out[i];
    }
  }
  for (Index i = 0; i < kTreeBlock; ++i) leaves[i] = first_leaf(ruled_out[i]);
}

[[gnu::flatten]] void add_leaf_values(const float* values, Index width, const std::int32_t* leaves,
                                      float* scores) {
  if (width > 1) {
    for (Index i = 0; i < kTreeBlock; ++i)
      add_lanes(values + leaves[i] * width, width, scores + i * width);
    return;
  }
  for (Index i = 0; i < kTreeBlock; i += kLanes)
    Lanes::Map(scores + i) += look_up(values, leaves + i);
}

[[gnu::flatten]] void add_scores(const Trees& trees, Columns<const float> features, Index rows,
                                 float* scores) {
  const Index width = score_width(trees.classes);
  for (Index start = 0; start < rows; start += kTreeBlock) {
    for (Index tree = 0; tree < trees.count; ++tree) {
      std::int32_t leaves[kTreeBlock];
      find_leaves(trees.splits[tree], features.from(start), leaves);
      add_leaf_values(trees.values + tree * kLeaves * width, width, leaves, scores + start * width);
    }
  }
}

[[gnu::flatten]] void write_probabilities(const float* scores, Index rows, Index classes,
                                          float* probabilities) {
  const Index width = score_width(classes);
  for (Index i = 0; i < rows * width; i += std::max(width, kLanes)) {
    if (width > 1) {
      softmax(scores + i, classes, probabilities + i);
    } else {
      Lanes::Map(probabilities + i) =
          (1 + (-Lanes::Map(scores + i)).max(-15.f).min(15.f).exp()).inverse();
    }
  }
}

void run_forest(const Forest& forest, const Segment& segment, const Opinions& opinions) {
  Index stale = 0;
  while (stale < segment.rows && segment.lateness.known(segment.first + stale) < forest.fitted) {
    ++stale;
  }
  opine(forest, forest.earlier, segment, 0, stale, opinions);
  opine(forest, forest.present, segment, stale, segment.items(), opinions);
}

}  // namespace gemcore
