#include "gemcore/classify/tree_growing.hpp"

#include <limits>
#include <numeric>

namespace gemcore {
namespace {

constexpr float kRidge = 1, kLeastCurvature = 0.02f;
// The first splits are made whatever they gain, since an interaction shows only below them.
constexpr int kFreeLeaves = 8;
constexpr float kLeastGain = 4;  // of the others, relative to chance
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kTries = 8;  // for an edge that is no repeat

template <class Value>
Value merit(const Value& gradient, const Value& curvature) {
  return gradient * gradient / (curvature + kRidge);
}

}  // namespace

// The edges are values of random rows. Since those are sampled by their errors, the bins are
// finest where the trees are wrong, and no binning has to be kept as the stream moves.
void TreeGrower::bin_feature(const TreeSample& sample, Index lane, Random& random) {
  const Index count = std::ssize(sample.rows);
  const float* column = sample.features[sample.chosen[lane]];
  float* values = &values_[lane * stride_];
  std::uint8_t* bins = &bins_[lane * stride_];
  for (Index i = 0; i < count; ++i) values[i] = column[sample.rows[i]];
  const auto key = static_cast<std::uint32_t>(random.bits());
  is_number_[lane] = !sample.is_category[sample.chosen[lane]];
  used_bins_ = is_number_[lane] ? std::max(used_bins_, shape_.edges + 1) : kBins;
  if (!is_number_[lane]) {
    for (Index i = 0; i < count; ++i) {
      bins[i] = static_cast<std::uint8_t>(std::min(std::max(0.f, values[i]), kBins - 1.f));
    }
    return;
  }
  // The lowest value is an edge, or a rare one could share every bin.
  float edges[kBins - 1] = {VectorF::Map(values, count).minCoeff()};
  for (int bin = 1; bin < shape_.edges; ++bin) {
    for (int attempt = 0; attempt < kTries; ++attempt) {
      edges[bin] = values[random_at(key, bin * kTries + attempt) * std::uint64_t(count) >> 32];
      if (edges[bin] != edges[0] && edges[bin] != edges[bin - 1]) break;
    }
  }
  for (Index start = 0; start < count; start += kTreeBlock) {
    std::int32_t below[kTreeBlock] = {};
    for (const float edge : std::span(edges, shape_.edges)) {
      for (Index i = 0; i < kTreeBlock; ++i) below[i] += values[start + i] > edge;
    }
    for (Index i = 0; i < kTreeBlock; ++i) bins[start + i] = static_cast<std::uint8_t>(below[i]);
  }
}

void TreeGrower::fill(const TreeSample& sample, const Leaf& leaf, Histogram& histogram) const {
  histogram.leftCols(used_bins_).setZero();
  const Index lanes = std::ssize(sample.chosen), stride = stride_;
  for (Index at = leaf.begin; at < leaf.end; ++at) {
    const Slope slope = sample.slopes[order_[at]];
    const std::uint8_t* bin = &bins_[order_[at]];
    float* cells = histogram.data();
    for (Index lane = 0; lane < lanes; ++lane, bin += stride, cells += 2) {
      float* cell = cells + *bin * 2 * kTreeFeatures;
      cell[0] += slope[0];
      cell[1] += slope[1];
    }
  }
}

void TreeGrower::find_split(const Histogram& histogram, Leaf& leaf) const {
  float gradient[kLanes] = {}, curvature[kLanes] = {}, best[kLanes] = {};
  std::int32_t best_bin[kLanes] = {};
  const Slope total = leaf.total = histogram.topRows<2>().leftCols(used_bins_).rowwise().sum();
  for (std::int32_t bin = 0; bin < used_bins_; ++bin) {
    const float* cells = &histogram(0, bin);
#pragma omp simd
    for (Index lane = 0; lane < kLanes; ++lane) {
      const float g = gradient[lane] = is_number_[lane] * gradient[lane] + cells[2 * lane];
      const float h = curvature[lane] = is_number_[lane] * curvature[lane] + cells[2 * lane + 1];
      const float both = merit(g, h) + merit(total[0] - g, total[1] - h);
      const bool is_better =
          (both > best[lane]) & (h > kLeastCurvature) & (total[1] - h > kLeastCurvature);
      best[lane] = is_better ? both : best[lane];
      best_bin[lane] = is_better ? bin : best_bin[lane];
    }
  }
  leaf.lane = static_cast<int>(std::max_element(best, best + kLanes) - best);
  leaf.bin = best_bin[leaf.lane];
  leaf.gain = best[leaf.lane] - merit(total[0], total[1]);
}

// Puts first the rows that stay left, and gives the place of the others.
Index TreeGrower::partition(const Leaf& leaf) {
  const std::uint8_t* bins = &bins_[leaf.lane * stride_];
  const bool is_number = is_number_[leaf.lane] != 0;
  const unsigned first = leaf.bin + is_number, others = is_number ? kBins : 0;
  std::int32_t *left = order_.data() + leaf.begin, *right = spare_.data();
  for (const std::int32_t row : rows_of(leaf)) {
    const bool goes_right = bins[row] - first <= others;
    *left = *right = row;
    right += goes_right;
    left += !goes_right;
  }
  std::copy(spare_.data(), right, left);
  return left - order_.data();
}

// Midway between the two sides' nearest rows.
float TreeGrower::threshold(const Leaf& left, const Leaf& right) const {
  const float* values = &values_[left.lane * stride_];
  const auto largest = [&](const Leaf& leaf, float sign) {
    const std::span rows = rows_of(leaf);
    float found = -kInfinity;
#pragma omp simd reduction(max : found)
    for (std::size_t i = 0; i < rows.size(); ++i) found = std::max(found, sign * values[rows[i]]);
    return found;
  };
  const float below = largest(left, 1), above = -largest(right, -1), middle = below / 2 + above / 2;
  return middle < above ? middle : below;
}

Splits TreeGrower::grow(const TreeSample& sample, Random& random, double* gains) {
  const Index count = std::ssize(sample.rows);
  stride_ = ((count / kTreeBlock + 1) | 1) * kTreeBlock;  // odd, to spread over the cache's sets
  values_.resize(std::max(values_.size(), sample.chosen.size() * stride_));
  bins_.resize(values_.size());
  order_.resize(count);
  spare_.resize(count);
  std::iota(order_.begin(), order_.end(), 0);
  is_number_.setOnes();
  used_bins_ = 0;
  for (Index lane = 0; lane < std::ssize(sample.chosen); ++lane) bin_feature(sample, lane, random);

  // Leaves are numbered as they are made; `place` counts them from the left.
  std::array<Leaf, kLeaves> leaves{};
  std::array<int, kLeaves> place{}, histogram_of{};
  leaves[0].end = count;
  fill(sample, leaves[0], histograms_[0]);
  find_split(histograms_[0], leaves[0]);
  Splits splits{};
  for (int made = 1; made < shape_.leaves; ++made) {
    const Index parent =
        std::ranges::max_element(leaves.begin(), leaves.begin() + made, {}, &Leaf::gain) -
        leaves.begin();
    Leaf &left = leaves[parent], &right = leaves[made];
    if (!(left.gain > (made < kFreeLeaves ? 0 : kLeastGain * sample.noise))) break;
    const Index s = made - 1;
    const bool is_number = is_number_[left.lane] != 0;
    splits.feature[s] = sample.chosen[left.lane];
    right.end = left.end;
    right.begin = left.end = partition(left);
    splits.low[s] = is_number       ? threshold(left, right)
                    : left.bin == 0 ? -kInfinity
                                    : left.bin - 0.5f;
    splits.high[s] = is_number || left.bin == kBins - 1 ? kInfinity : left.bin + 0.5f;
    gains[splits.feature[s]] += left.gain;

    // The new leaf's bit goes in after its parent's, and is a copy of it.
    const int at = place[parent];
    const std::uint32_t up_to_parent = (2u << at) - 1;
    for (std::uint32_t& bits : std::span(splits.left_leaves, s)) {
      bits = (bits & up_to_parent) | (bits >> at << (at + 1));
    }
    splits.left_leaves[s] = 1u << at;
    for (int& other : place) other += other > at;
    place[made] = at + 1;

    // Only the smaller side is counted; the other is what remains.
    const bool left_is_smaller = left.end - left.begin < right.end - right.begin;
    Histogram &remainder = histograms_[histogram_of[parent]], &counted = histograms_[made];
    fill(sample, left_is_smaller ? left : right, counted);
    remainder.leftCols(used_bins_) -= counted.leftCols(used_bins_);
    histogram_of[made] = made;
    if (left_is_smaller) std::swap(histogram_of[parent], histogram_of[made]);
    find_split(histograms_[histogram_of[parent]], left);
    find_split(histograms_[histogram_of[made]], right);
  }
  return splits;
}

}  // namespace gemcore
