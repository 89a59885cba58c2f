#include "gemcore/classify/boosting.hpp"

#include <numeric>

#include "gemcore/classify/tree_growing.hpp"

namespace gemcore {
namespace {

constexpr float kSampleRows = 3000;  // that choose a tree's splits, at most
constexpr float kRate = 0.4f, kLeafRidge = 6, kLargestStep = 3;
// A row's chance of being drawn is its error plus these, times at most kLargestScale.
constexpr float kCurvatureShare = 0.5f, kLeastSize = 0.001f, kLargestScale = 10;
constexpr Index kCopies = 4;  // of the leaves' sums, so that neighbouring rows need not wait

using Block = Eigen::Array<float, kTreeBlock, 1>;

class Booster {
 public:
  Booster(const TrainingRows& rows, std::uint64_t seed)
      : rows_(rows),
        outputs_(outputs_for(rows.classes)),
        random_(seed),
        chances_(outputs_ * rows.count),
        gradient_(rows.count),
        curvature_(rows.count),
        size_(rows.count),
        leaves_(rows.count),
        sample_(rows.count),
        slopes_(rows.count),
        signs_(outputs_, 1),
        sums_(outputs_ * kCopies * kLeaves) {}

  void add_tree(const double* priorities, Splits& splits, float* values, double* gains) {
    draw_signs();
    for (Index start = 0; start < rows_.count; start += kTreeBlock) project(start);
    const Index sampled = draw_rows();
    const TreeSample sample{rows_.features,
                            rows_.is_category.data(),
                            draw_features(priorities),
                            std::span(sample_).first(sampled),
                            slopes_.data(),
                            noise(sampled)};
    splits =
        sampled > 0 && !sample.chosen.empty() ? grower_.grow(sample, random_, gains) : Splits{};
    fit_leaves(splits, values);
  }

 private:
  Columns<float> chances(Index start) { return {&chances_[start * outputs_], kTreeBlock}; }
  Index class_of(Index output) const { return outputs_ == 1 ? 1 : output; }

  // A tree's splits are chosen to tell a random half of the classes from the rest, which costs no
  // more than two classes do. Its leaves then speak of every class.
  void draw_signs() {
    if (outputs_ == 1) return;
    for (Index k = 0; k < outputs_; ++k) {
      signs_[k] = static_cast<float>(k % 2);
      std::swap(signs_[k], signs_[random_.below(k + 1)]);
    }
  }

  [[gnu::flatten]] void project(Index start) {
    const Columns<float> by_class = chances(start);
    block_probabilities({rows_.scores.data + start, rows_.scores.stride}, outputs_, by_class);
    Block chance = Block::Zero(), truth;
    for (Index k = 0; k < outputs_; ++k) chance += signs_[k] * Block::Map(by_class[k]);
    const std::int32_t* labels = rows_.labels + start;
    if (outputs_ == 1) {
      for (Index i = 0; i < kTreeBlock; ++i) truth[i] = static_cast<float>(labels[i]);
    } else {
      for (Index i = 0; i < kTreeBlock; ++i) truth[i] = signs_[labels[i]];
    }
    const Block weight = Block::Map(rows_.weights + start);
    const Block error = truth - chance, variance = (chance * (1 - chance)).max(0.f);
    Block::Map(&gradient_[start]) = weight * error;
    Block::Map(&curvature_[start]) = weight * variance;
    Block::Map(&size_[start]) = weight * (error.abs() + kCurvatureShare * variance + kLeastSize);
  }

  // Rows are drawn in proportion to their errors and weighted back, so that sums stay unbiased.
  Index draw_rows() {
    Block totals = Block::Zero();
    for (Index i = 0; i < rows_.count; i += kTreeBlock) totals += Block::Map(&size_[i]);
    const float scale = std::min(kLargestScale, kSampleRows / (totals.sum() + 1e-30f));
    const auto key = static_cast<std::uint32_t>(random_.bits());
    Index count = 0;
    for (Index start = 0; start < rows_.count; start += kTreeBlock) {
      std::uint64_t drawn = 0;
      for (std::uint32_t i = 0; i < kTreeBlock; ++i) {
        const auto draw = static_cast<std::int32_t>(random_at(key, std::uint32_t(start) + i) >> 8);
        drawn |= std::uint64_t{static_cast<float>(draw) * 0x1p-24f < scale * size_[start + i]} << i;
      }
      for (; drawn != 0; drawn &= drawn - 1) {
        const Index row = start + std::countr_zero(drawn);
        const float weight = 1 / std::min(1.f, scale * size_[row]);
        slopes_[count] = {weight * gradient_[row], weight * curvature_[row]};
        sample_[count++] = static_cast<std::int32_t>(row);
      }
    }
    return count;
  }

  float noise(Index sampled) const {
    float squares = 0, curvature = 1e-30f;
#pragma omp simd reduction(+ : squares, curvature)
    for (Index i = 0; i < sampled; ++i) {
      squares += slopes_[i][0] * slopes_[i][0];
      curvature += slopes_[i][1];
    }
    return squares / curvature;
  }

  std::span<const std::int32_t> draw_features(const double* priorities) {
    features_.resize(rows_.is_category.size());
    std::iota(features_.begin(), features_.end(), 0);
    if (std::ssize(features_) <= kTreeFeatures) return features_;
    // The first to ring of clocks that run at these rates are a weighted sample.
    std::vector<double> clocks(features_.size());
    for (const std::int32_t j : features_) {
      clocks[j] = -std::log(1 - random_.uniform()) / priorities[j];
    }
    std::ranges::partial_sort(features_, features_.begin() + kTreeFeatures, {},
                              [&](std::int32_t j) { return clocks[j]; });
    return std::span(features_).first(kTreeFeatures);
  }

  // One Newton step for each leaf and class, from all the rows.
  [[gnu::flatten]] void fit_leaves(const Splits& splits, float* values) {
    std::ranges::fill(sums_, Slope::Zero());
    for (Index start = 0; start < rows_.count; start += kTreeBlock) {
      find_leaves(splits, rows_.features.from(start), &leaves_[start]);
      for (Index k = 0; k < outputs_; ++k) sum_block(start, k);
    }
    for (Index k = 0; k < outputs_; ++k) {
      for (Index leaf = 0; leaf < kLeaves; ++leaf) {
        const Slope* copies = &sums_[(k * kLeaves + leaf) * kCopies];
        const Slope sum = std::accumulate(copies + 1, copies + kCopies, *copies);
        const float step = sum[0] / (sum[1] + kLeafRidge);
        values[k * kLeaves + leaf] = kRate * std::clamp(step, -kLargestStep, kLargestStep);
      }
      for (Index start = 0; start < rows_.count; start += kTreeBlock) {
        add_leaf_values(values + k * kLeaves, &leaves_[start], rows_.scores[k] + start);
      }
    }
  }

  void sum_block(Index start, Index output) {
    const float *chance = chances(start)[output], *weight = rows_.weights + start;
    const std::int32_t *labels = rows_.labels + start, *leaves = &leaves_[start];
    const auto label = static_cast<std::int32_t>(class_of(output));
    float slopes[2 * kTreeBlock];
    for (Index i = 0; i < kTreeBlock; ++i) {
      slopes[2 * i] = weight[i] * ((labels[i] == label ? 1.f : 0.f) - chance[i]);
      slopes[2 * i + 1] = weight[i] * chance[i] * (1 - chance[i]);
    }
    float* sums = sums_[output * kLeaves * kCopies].data();
    for (Index i = 0; i < kTreeBlock; i += kCopies) {
      unrolled<kCopies>([&](int copy) {
        float* sum = sums + 2 * (leaves[i + copy] * kCopies + copy);
        sum[0] += slopes[2 * (i + copy)];
        sum[1] += slopes[2 * (i + copy) + 1];
      });
    }
  }

  const TrainingRows& rows_;
  const Index outputs_;
  Random random_;
  std::vector<float> chances_;  // block, output, row
  std::vector<float> gradient_, curvature_, size_;
  std::vector<std::int32_t> leaves_, sample_, features_;
  std::vector<Slope> slopes_;  // of the sample
  std::vector<float> signs_;
  std::vector<Slope> sums_;  // output, leaf, copy
  TreeGrower grower_;
};

}  // namespace

void boost(const TrainingRows& rows, const double* priorities, std::uint64_t seed, Index trees,
           Splits* splits, float* values, double* gains) {
  Booster booster(rows, seed);
  const Index size = outputs_for(rows.classes) * kLeaves;
  for (Index tree = 0; tree < trees; ++tree) {
    booster.add_tree(priorities, splits[tree], values + tree * size, gains);
  }
}

double tree_seconds(Index rows, Index features, Index classes) {
  const double sampled = std::min<double>(rows, kSampleRows);
  return 2e-5 + 1e-9 * (sampled * (10 + 2 * std::min(features, kTreeFeatures)) +
                        rows * (1.5 + outputs_for(classes)) + 10 * features);
}

}  // namespace gemcore
