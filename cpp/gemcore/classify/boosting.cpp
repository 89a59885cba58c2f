#include "gemcore/classify/boosting.hpp"

#include <numeric>

#include "gemcore/classify/boosting_losses.hpp"

namespace gemcore {
namespace {

// A row's chance of being drawn is its error plus these, times at most kLargestScale.
constexpr float kCurvatureShare = 0.5f, kLeastSize = 0.001f, kLargestScale = 10;

template <class Loss>
class Booster {
 public:
  Booster(const TrainingRows& rows, const TreeShape& shape, std::uint64_t seed)
      : rows_(rows),
        shape_(shape),
        loss_(rows),
        random_(seed),
        gradient_(rows.count),
        curvature_(rows.count),
        size_(rows.count),
        leaves_(rows.count),
        sample_(rows.count),
        slopes_(rows.count),
        grower_(shape) {}

  void add_tree(const double* priorities, Splits& splits, float* values, double* gains) {
    loss_.draw_question(random_);
    for (Index start = 0; start < rows_.count; start += kTreeBlock) project(start);
    const Index sampled = draw_rows(), width = score_width(rows_.classes);
    const TreeSample sample{rows_.features,
                            rows_.is_category.data(),
                            draw_features(priorities),
                            std::span(sample_).first(sampled),
                            slopes_.data(),
                            noise(sampled)};
    splits =
        sampled > 0 && !sample.chosen.empty() ? grower_.grow(sample, random_, gains) : Splits{};
    for (Index start = 0; start < rows_.count; start += kTreeBlock) {
      find_leaves(splits, rows_.features.from(start), &leaves_[start]);
    }
    loss_.step(shape_, leaves_.data(), values);
    for (Index start = 0; start < rows_.count; start += kTreeBlock) {
      add_leaf_values(values, width, &leaves_[start], rows_.scores + start * width);
    }
  }

 private:
  [[gnu::flatten]] void project(Index start) {
    RowBlock chance, truth;
    loss_.contrast(start, chance, truth);
    const RowBlock weight = RowBlock::Map(rows_.weights + start);
    const RowBlock error = truth - chance, variance = (chance * (1 - chance)).max(0.f);
    RowBlock::Map(&gradient_[start]) = weight * error;
    RowBlock::Map(&curvature_[start]) = weight * variance;
    RowBlock::Map(&size_[start]) = weight * (error.abs() + kCurvatureShare * variance + kLeastSize);
  }

  // Rows are drawn in proportion to their errors and weighted back, so that sums stay unbiased.
  Index draw_rows() {
    RowBlock totals = RowBlock::Zero();
    for (Index i = 0; i < rows_.count; i += kTreeBlock) totals += RowBlock::Map(&size_[i]);
    const float scale = std::min(kLargestScale, shape_.sample_rows / (totals.sum() + 1e-30f));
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

  const TrainingRows& rows_;
  const TreeShape& shape_;
  Loss loss_;
  Random random_;
  std::vector<float> gradient_, curvature_, size_;
  std::vector<std::int32_t> leaves_, sample_, features_;
  std::vector<Slope> slopes_;  // of the sample
  TreeGrower grower_;
};

}  // namespace

void boost(const TrainingRows& rows, const TreeShape& shape, const double* priorities,
           std::uint64_t seed, Index trees, Splits* splits, float* values, double* gains) {
  const Index size = score_width(rows.classes) * kLeaves;
  const auto grow = [&](auto booster) {
    for (Index tree = 0; tree < trees; ++tree) {
      booster.add_tree(priorities, splits[tree], values + tree * size, gains);
    }
  };
  rows.classes == 2 ? grow(Booster<LogisticLoss>(rows, shape, seed))
                    : grow(Booster<SoftmaxLoss>(rows, shape, seed));
}

double tree_seconds(const TreeShape& shape, Index rows, Index features, Index classes) {
  const double sampled = std::min(rows, shape.sample_rows), size = double(shape.leaves) / kLeaves;
  return 2e-5 * size +
         1e-9 * (sampled * std::sqrt(size) * (10 + 2 * std::min(features, kTreeFeatures)) +
                 rows * (classes == 2 ? 2.5 : 3 + score_width(classes) / 6.0) + 10 * features);
}

}  // namespace gemcore
