// Chooses one tree's splits from a sample of rows, by histograms of their gradients.
#pragma once

#include <array>
#include <vector>

#include "gemcore/classify/trees.hpp"
#include "gemcore/runtime/random.hpp"
#include "gemcore/simd/lanes.hpp"

namespace gemcore {

// A tree chooses among so many features, one to a lane.
inline constexpr Index kTreeFeatures = kLanes;

// Of the loss: the downhill gradient and the curvature, of a row or summed over rows.
using Slope = Eigen::Array2f;

// Few leaves and few edges make a tree coarse and random, which suits rows that resemble their
// neighbours in time: they hold far less evidence than their number suggests.
struct TreeShape {
  int leaves;         // at most; from 2 to kLeaves
  int edges;          // at which a number may be split; from 2 to kBins - 1
  Index sample_rows;  // that choose its splits, at most
  float rate;         // the share of a Newton step that its leaves take
};

inline constexpr int kBins = 32;

struct TreeSample {
  Columns<const float> features;         // of all stored rows
  const bool* is_category;               // by feature
  std::span<const std::int32_t> chosen;  // features; at most kTreeFeatures
  std::span<const std::int32_t> rows;    // at least one
  const Slope* slopes;                   // of those rows
  float noise;                           // the gain that a split has by chance, on average
};

// A workspace, which serves for one tree after another.
class TreeGrower {
 public:
  explicit TreeGrower(const TreeShape& shape) : shape_(shape), histograms_(shape.leaves) {}

  // Splits the leaf with the most to gain, until none gains enough. Adds to each feature's `gains`.
  Splits grow(const TreeSample& sample, Random& random, double* gains);

 private:
  using Histogram = Eigen::Array<float, 2 * kTreeFeatures, kBins>;  // a Slope by lane and bin

  struct Leaf {
    Index begin, end;  // in order_
    Slope total;
    float gain;  // of its best split, which follows `bin` in `lane` or picks that category out
    int lane, bin;
  };

  void bin_feature(const TreeSample& sample, Index lane, Random& random);
  void fill(const TreeSample& sample, const Leaf& leaf, Histogram& histogram) const;
  void find_split(const Histogram& histogram, Leaf& leaf) const;
  Index partition(const Leaf& leaf);
  float threshold(const Leaf& left, const Leaf& right) const;
  std::span<const std::int32_t> rows_of(const Leaf& leaf) const {
    return std::span(order_).subspan(leaf.begin, leaf.end - leaf.begin);
  }

  const TreeShape shape_;
  Index stride_ = 0;
  int used_bins_ = 0;
  Lanes is_number_;
  std::vector<float> values_;       // lane, row
  std::vector<std::uint8_t> bins_;  // lane, row
  std::vector<std::int32_t> order_, spare_;
  std::vector<Histogram> histograms_;
};

}  // namespace gemcore
