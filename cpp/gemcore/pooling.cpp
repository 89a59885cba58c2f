#include "gemcore/pooling.hpp"

#include <cmath>
#include <vector>

namespace gemcore {
namespace {

using ByOpinion = Eigen::Matrix<float, kMaxOpinions, 1, Eigen::DontAlign>;
using Covariance = Eigen::Matrix<float, kMaxOpinions, kMaxOpinions, Eigen::DontAlign>;

constexpr float kLargestVariance = 0.1f;
constexpr float kLeastCurvature = 0.02f;

}  // namespace

[[gnu::flatten]] void run_pool(const Pool& pool, const Segment& segment, const Opinions& opinions,
                               Index count, double* probabilities) {
  const Index classes = opinions.classes;
  Eigen::Map<ByOpinion> trust(pool.trust);
  Eigen::Map<Covariance> covariance(pool.covariance);
  std::vector<ByOpinion> views(classes, ByOpinion::Zero());

  const auto pooled = [&](Index item, Index) {
    double* p = probabilities + item * classes;
    for (Index c = 0; c < classes; ++c) {
      float score = 0;
      for (Index k = 0; k < count; ++k) score += trust[k] * (views[c][k] = opinions.at(k, item)[c]);
      p[c] = score;
    }
    const double top = *std::max_element(p, p + classes);
    double total = 0;
    for (Index c = 0; c < classes; ++c) {
      total += p[c] = std::exp(static_cast<float>(std::max(p[c] - top, -30.0)));
    }
    for (Index c = 0; c < classes; ++c) p[c] /= total;
    return p;
  };

  // One observation of "this class against the rest".
  const auto learn = [&](Index item, Index time) {
    const double* p = pooled(item, time);
    const Index label = segment.memory.label(time);
    segment.memory.mistakes[segment.memory.slot(time)] =
        *std::max_element(p, p + classes) > p[label];
    if (classes < 2) return;
    ByOpinion rivals = ByOpinion::Zero();
    float miss = 0;
    for (Index c = 0; c < classes; ++c) {
      if (c == label) continue;
      rivals += static_cast<float>(p[c]) * views[c];
      miss += static_cast<float>(p[c]);
    }
    const ByOpinion margin = views[label] - rivals / miss;
    const ByOpinion direction = covariance.lazyProduct(margin);
    const float weight = segment.memory.weight(time);
    const float curvature = weight * miss * std::max(1 - miss, kLeastCurvature);
    const float damping = 1 / (1 + curvature * std::max(margin.dot(direction), 0.f));
    trust += (weight * miss * damping) * direction;
    const ByOpinion shrinkage = std::sqrt(curvature * damping) * direction;
    covariance -= shrinkage.lazyProduct(shrinkage.transpose());
    for (Index k = 0; k < count; ++k) {
      if (covariance(k, k) < kLargestVariance) covariance(k, k) += pool.wander;
    }
  };
  segment.walk(pooled, learn);
}

}  // namespace gemcore
