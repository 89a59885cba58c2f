// What boosting needs of the logistic loss of two classes, and of the softmax loss of more.
#pragma once

#include <vector>

#include "gemcore/classify/boosting.hpp"

namespace gemcore {

inline constexpr float kLeafRidge = 6, kLargestLeafStep = 3;

using RowBlock = Eigen::Array<float, kTreeBlock, 1>;

inline float newton_step(const TreeShape& shape, float gradient, float curvature) {
  return shape.rate * std::min(std::max(-kLargestLeafStep, gradient / (curvature + kLeafRidge)),
                               kLargestLeafStep);
}

// In both losses, `contrast` gives a block's chances and truths
// in the yes-or-no question that the next tree's splits should answer. `step` takes one Newton step
// for each leaf and class, from all the rows.
class LogisticLoss {
 public:
  explicit LogisticLoss(const TrainingRows& rows) : rows_(rows), chances_(rows.count) {}

  void draw_question(Random&) {}

  void contrast(Index start, RowBlock& chance, RowBlock& truth) {
    write_probabilities(rows_.scores + start, kTreeBlock, 2, &chances_[start]);
    chance = RowBlock::Map(&chances_[start]);
    truth = Eigen::Array<std::int32_t, kTreeBlock, 1>::Map(rows_.labels + start).cast<float>();
  }

  [[gnu::flatten]] void step(const TreeShape& shape, const std::int32_t* leaves, float* values) {
    float sums[kLeaves][kCopies][2] = {};
    for (Index start = 0; start < rows_.count; start += kTreeBlock) {
      const float *chance = &chances_[start], *weight = rows_.weights + start;
      float slopes[kTreeBlock][2];
      for (Index i = 0; i < kTreeBlock; ++i) {
        slopes[i][0] = weight[i] * (static_cast<float>(rows_.labels[start + i]) - chance[i]);
        slopes[i][1] = weight[i] * chance[i] * (1 - chance[i]);
      }
      for (Index i = 0; i < kTreeBlock; i += kCopies) {
        unrolled<kCopies>([&](int copy) {
          float* sum = sums[leaves[start + i + copy]][copy];
          sum[0] += slopes[i + copy][0];
          sum[1] += slopes[i + copy][1];
        });
      }
    }
    for (Index leaf = 0; leaf < kLeaves; ++leaf) {
      const Slope sum = Eigen::Array<float, 2, kCopies>::Map(sums[leaf][0]).rowwise().sum();
      values[leaf] = newton_step(shape, sum[0], sum[1]);
    }
  }

 private:
  static constexpr Index kCopies =
      4;  // of the leaves' sums, so that neighbouring rows need not wait

  const TrainingRows& rows_;
  std::vector<float> chances_;
};

// A tree's splits are chosen to tell a random half of the classes from the rest, which costs no
// more than two classes do. Its leaves then speak of every class.
class SoftmaxLoss {
 public:
  explicit SoftmaxLoss(const TrainingRows& rows)
      : rows_(rows),
        width_(score_width(rows.classes)),
        odds_(rows.count * width_),
        shares_(rows.count),
        signs_(width_) {
    write_probabilities(rows.scores, rows.count, rows.classes, odds_.data());
  }

  void draw_question(Random& random) {
    for (Index k = 0; k < rows_.classes; ++k) {
      signs_[k] = static_cast<float>(k % 2);
      std::swap(signs_[k], signs_[random.below(k + 1)]);
    }
  }

  void contrast(Index start, RowBlock& chance, RowBlock& truth) {
    for (Index first = 0; first < kTreeBlock; first += kLanes) {
      Lanes all[kLanes], chosen[kLanes];
      for (Index i = 0; i < kLanes; ++i) {
        const float* odds = &odds_[(start + first + i) * width_];
        Lanes total = Lanes::Zero(), part = total;
        for (Index k = 0; k < width_; k += kLanes) {
          total += Lanes::Map(odds + k);
          part += Lanes::Map(odds + k) * Lanes::Map(&signs_[k]);
        }
        all[i] = total, chosen[i] = part;
      }
      const Lanes share = Lanes::Map(&shares_[start + first]) = lane_sums(all).inverse();
      chance.segment<kLanes>(first) = lane_sums(chosen) * share;
    }
    for (Index i = 0; i < kTreeBlock; ++i) truth[i] = signs_[rows_.labels[start + i]];
  }

  [[gnu::flatten]] void step(const TreeShape& shape, const std::int32_t* leaves, float* values) {
    const Index width = width_, cells = kLeaves * width;
    std::vector<float> sums(3 * cells);
    float *const found = sums.data(), *const expected = found + cells,
                 *const curvature = expected + cells;
    float* const odds = odds_.data();
    for (Index i = 0; i < rows_.count; ++i) {
      const Index leaf = leaves[i] * width;
      const float weight = rows_.weights[i], share = shares_[i];
      found[leaf + rows_.labels[i]] += weight;
      for (Index k = 0; k < width; k += kLanes) {
        const Lanes chance = share * Lanes::Map(odds + i * width + k);
        Lanes::Map(expected + leaf + k) += weight * chance;
        Lanes::Map(curvature + leaf + k) += weight * chance * (1 - chance);
      }
    }
    for (Index i = 0; i < cells; ++i)
      values[i] = newton_step(shape, found[i] - expected[i], curvature[i]);
    // Multiplying the odds spares every row its exponentials.
    float* const factors = found;
    for (Index i = 0; i < cells; i += kLanes)
      Lanes::Map(factors + i) = Lanes::Map(values + i).exp();
    for (Index i = 0; i < rows_.count; ++i) {
      const float *factor = factors + leaves[i] * width, share = shares_[i];
      for (Index k = 0; k < width; k += kLanes) {
        Lanes::Map(odds + i * width + k) *= share * Lanes::Map(factor + k);
      }
    }
  }

 private:
  const TrainingRows& rows_;
  const Index width_;
  std::vector<float> odds_;    // row, class
  std::vector<float> shares_;  // by row: what makes probabilities of its odds
  std::vector<float> signs_;
};

}  // namespace gemcore
