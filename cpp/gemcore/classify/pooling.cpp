#include "gemcore/classify/pooling.hpp"

#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

namespace gemcore {
namespace {

constexpr float kWander = 3e-5f;  // the variance that each weight gains with each row
constexpr float kLargestVariance = 0.1f;
constexpr float kLeastCurvature = 0.02f;
constexpr float kLeastHeed = 0.05f;
constexpr float kNoiseRate = 0.005f, kLeastNoise = 0.001f, kMostNoise = 0.8f;

template <int Size>
class PoolRun {
  using ByOpinion = Eigen::Matrix<float, Size, 1, Eigen::DontAlign>;
  using Covariance = Eigen::Matrix<float, Size, Size, Eigen::DontAlign>;

 public:
  PoolRun(const Pool& pool, const Opinions& opinions, Index count, Index period)
      : opinions_(opinions),
        count_(count),
        classes_(opinions.classes),
        trust_(pool.trust),
        covariance_(pool.covariance),
        noise_(*pool.noise),
        // Rows that were predicted from the same stale state err together, so each says less.
        evidence_(1 / std::sqrt(static_cast<float>(period))),
        wander_(kWander / static_cast<float>(period)),
        chances_(classes_) {}

  void predict(Index item, double* probabilities) {
    for (Index c = 0; c < classes_; ++c) chances_[c] = trust_[0] * opinions_.at(0, item)[c];
    for (Index k = 1; k < count_; ++k) {
      const float trust = trust_[k], *opinion = opinions_.at(k, item);
      for (Index c = 0; c < classes_; ++c) chances_[c] += trust * opinion[c];
    }
    const float top = *std::max_element(chances_.begin(), chances_.end());
    double total = 0;
    for (float& chance : chances_) total += chance = std::exp(std::max(chance - top, -30.f));
    const double share = 1 / total, floor = double{noise_} / classes_;
    for (Index c = 0; c < classes_; ++c) {
      probabilities[c] = (1.0 - noise_) * share * chances_[c] + floor;
      chances_[c] *= static_cast<float>(share);
    }
  }

  // Takes the item just predicted as one observation of "this class against the rest".
  void learn(Index item, Index label, float weight) {
    const float hit = std::exchange(chances_[label], 0.f);
    const float miss = std::accumulate(chances_.begin(), chances_.end(), 0.f);
    ByOpinion margin = ByOpinion::Zero();
    for (Index k = 0; k < count_; ++k) {
      const float* opinion = opinions_.at(k, item);
      margin[k] = opinion[label] -
                  std::inner_product(chances_.begin(), chances_.end(), opinion, 0.f) / miss;
    }
    const float genuine = (1 - noise_) * hit / ((1 - noise_) * hit + noise_ / classes_);
    if (noise_ > 0) {
      noise_ = std::clamp(noise_ + kNoiseRate * evidence_ * weight * (1 - genuine - noise_),
                          kLeastNoise, kMostNoise);
    }
    // A label that looks random may be the first sign of drift, so none is ignored.
    const float heed = std::max(genuine, kLeastHeed);
    filter(margin, weight * evidence_ * heed * miss, std::max(hit, kLeastCurvature));
  }

 private:
  // The loss has the gradient -slope * margin, and along the margin the curvature slope * bend.
  void filter(const ByOpinion& margin, float slope, float bend) {
    const ByOpinion direction = covariance_.lazyProduct(margin);
    const float step = slope / (1 + slope * bend * std::max(margin.dot(direction), 0.f));
    trust_ += step * direction;
    const ByOpinion shrinkage = std::sqrt(step * bend) * direction;
    covariance_ -= shrinkage.lazyProduct(shrinkage.transpose());
    for (Index k = 0; k < count_; ++k) {
      const float variance = covariance_(k, k);
      if (variance != 0 && variance < kLargestVariance) covariance_(k, k) += wander_;
    }
  }

  const Opinions& opinions_;
  const Index count_, classes_;
  Eigen::Map<ByOpinion> trust_;
  Eigen::Map<Covariance> covariance_;
  float& noise_;
  const float evidence_, wander_;
  std::vector<float> chances_;  // of each class, were the label not random
};

template <int Size>
[[gnu::flatten]] void run_sized(const Pool& pool, const Segment& segment, const Opinions& opinions,
                                Index count, double* probabilities) {
  const RecentRows& memory = segment.memory;
  PoolRun<Size> run(pool, opinions, count, segment.lateness.period);
  segment.walk([&](Index item, Index) { run.predict(item, probabilities + item * memory.classes); },
               [&](Index item, Index time) {
                 double* served = probabilities + item * memory.classes;
                 run.predict(item, served);
                 const Index label = memory.label(time);
                 memory.mistakes[memory.slot(time)] =
                     *std::max_element(served, served + memory.classes) > served[label];
                 if (memory.classes > 1) run.learn(item, label, memory.weight(time));
               });
}

}  // namespace

void run_pool(const Pool& pool, const Segment& segment, const Opinions& opinions, Index count,
              double* probabilities) {
  const auto run = count <= kFewOpinions ? run_sized<kFewOpinions> : run_sized<kMaxOpinions>;
  run(pool, segment, opinions, count, probabilities);
}

}  // namespace gemcore
