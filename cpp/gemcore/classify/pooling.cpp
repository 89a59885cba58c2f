#include "gemcore/classify/pooling.hpp"

#include <cmath>
#include <vector>

#include "gemcore/simd/softmax.hpp"

namespace gemcore {
namespace {

constexpr float kWander = 3e-5f;   // the variance that a weight gains with each prompt row
constexpr Index kWanderRows = 16;  // for which it is added at once
constexpr float kLargestVariance = 0.1f;
constexpr float kLeastCurvature = 0.02f, kLeastHeed = 0.05f;
constexpr float kNoiseRate = 0.005f, kLeastNoise = 0.001f, kMostNoise = 0.8f;
constexpr float kShareRate = 0.002f, kEvenShare = 0.002f;
constexpr float kEchoRows = 30, kEchoRate = 0.001f;
constexpr float kAuditRetention = 0.9995f;
constexpr float kLeastRest = 0.3f;

static_assert(kMaxOpinions == kLanes, "an opinion has a lane");

// `Classes` is 2, or 0 for any number.
template <Index Classes>
class PoolRun {
 public:
  PoolRun(const Pool& pool, const Opinions& opinions, Index count, Index period)
      : pool_(pool),
        opinions_(opinions),
        count_(count),
        period_(static_cast<float>(period)),
        least_evidence_(1 / std::sqrt(period_)),
        trust_(pool.trust),
        padded_(lanes_for(classes()) * kLanes),
        buffer_(3 * padded_),
        chances_(buffer_.data()),
        scores_(chances_ + padded_),
        without_(scores_ + padded_) {
    for (Index k = 0; k < count; ++k) {
      if (tally(kAudited)[k] != 0) audited_[audits_++] = k;
      if (tally(kKeeper)[k] != 0) keeper_ = k;
    }
  }

  void predict(Index item, double* probabilities) {
    if constexpr (Classes == 2) {
      contrast_ = Lanes::Zero();
      for (Index k = 0; k < count_; ++k) {
        contrast_[k] = opinions_.at(k, item)[1] - opinions_.at(k, item)[0];
      }
      scores_[0] = 0;
      scores_[1] = (trust_ * contrast_).sum();
    } else {
      for (Index c = 0; c < padded_; c += kLanes) {
        Lanes sum = Lanes::Zero();
        for (Index k = 0; k < count_; ++k) sum += trust_[k] * Lanes::Map(opinions_.at(k, item) + c);
        Lanes::Map(scores_ + c) = sum;
      }
    }
    softmax(scores_, chances_);
    const double noise = pool_.estimates[kNoise];
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (Index c = 0; c < classes(); ++c) {
      total += probabilities[c] = (1 - noise) * chances_[c] + noise * pool_.shares[c];
    }
    for (Index c = 0; c < classes(); ++c) probabilities[c] *= 1 / total;
  }

  // The other members forget a class that stays away, and no label shows that they have. So where
  // the keeper is sure of such a class, and has not lately been wrong about it, it answers alone.
  void recall_absent(Index item, Index time, double* probabilities) {
    if (keeper_ < 0) return;
    const float* opinion = opinions_.at(keeper_, item);
    int claimed = -1;
    for (int c = 0; c < classes(); ++c) claimed = std::max(claimed, opinion[c] > kSure ? c : -1);
    claimed_ = claimed;
    if (claimed_ < 0 || time <= pool_.absent_from[claimed_]) return;
    double total = 0;
    for (Index k = 0; k < classes(); ++k) total += probabilities[k] = std::exp(opinion[k]);
    for (Index k = 0; k < classes(); ++k) probabilities[k] /= total;
  }

  void meet(Index time, Index label) const {
    if (keeper_ < 0) return;
    // Late labels judge a keeper that has since been replaced; keeper.py judges the present one.
    if (claimed_ >= 0 && period_ <= kLatePeriod) {
      pool_.absent_from[claimed_] = std::max(pool_.absent_from[claimed_], time + kSuspendedRows);
    }
    pool_.absent_from[label] = time + kAbsentRows;
  }

  // Takes the item just predicted as one observation of "this class against the rest".
  void learn(Index item, Index time, Index label, float weight) {
    if (time % (classes() / 2) == 0) audit(item, label, weight);
    const float hit = chances_[label];
    chances_[label] = 0;
    if constexpr (Classes != 2) std::fill(chances_ + classes(), chances_ + padded_, 0.f);
    const float miss = sum_in_order(chances_, classes());
    const Lanes margin = margins(item, label, miss);
    const float genuine = track_noise(label, hit, weight);
    const bool is_late = period_ > kLatePeriod;
    // A label that looks random may be the first sign of drift, so none is ignored. If it is late,
    // many more errors may be on their way, and it counts in full.
    const float slope = weight * (is_late ? 1 : std::max(genuine, kLeastHeed)) * miss;
    filter(margin, slope * evidence(slope * margin), std::max(hit, kLeastCurvature));
    if (time % kWanderRows == 0) {
      wander();
      if (is_late) bound_trust();
    }
  }

 private:
  Index classes() const { return Classes > 0 ? Classes : opinions_.classes; }
  Eigen::Map<Lanes> tally(Tally row) const { return Lanes::Map(pool_.tallies + row * kLanes); }

  void softmax(const float* scores, float* chances) const {
    if constexpr (Classes == 2) {
      const float odds = std::exp(std::min(std::max(-30.f, scores[1] - scores[0]), 30.f));
      chances[0] = 1 / (1 + odds);
      chances[1] = odds * chances[0];
    } else {
      gemcore::softmax(scores, classes(), chances);
    }
  }

  Lanes margins(Index item, Index label, float miss) const {
    if constexpr (Classes == 2) return contrast_ * (2.f * label - 1);
    Lanes margin = Lanes::Zero();
    sum_each(
        count_,
        [&](Index k) {
          Lanes sum = Lanes::Zero();
          for (Index c = 0; c < padded_; c += kLanes) {
            sum += Lanes::Map(chances_ + c) * Lanes::Map(opinions_.at(k, item) + c);
          }
          return sum;
        },
        [&](Index k, float sum) { margin[k] = opinions_.at(k, item)[label] - sum / miss; });
    return margin;
  }

  // Gives the chance that the label is not random.
  float track_noise(Index label, float hit, float weight) const {
    float& noise = pool_.estimates[kNoise];
    const float genuine = (1 - noise) * hit / ((1 - noise) * hit + noise * pool_.shares[label]);
    if (noise > 0) {
      noise += kNoiseRate * least_evidence_ * weight * (1 - genuine - noise);
      noise = std::clamp(noise, kLeastNoise, kMostNoise);
    }
    const float rate = kShareRate * weight, even = kEvenShare / classes();
    for (Index c = 0; c < classes(); ++c) pool_.shares[c] += rate * (even - pool_.shares[c]);
    pool_.shares[label] += rate * (1 - kEvenShare);
    return genuine;
  }

  // Rows that were predicted from the same stale state may err together, and each then says less.
  float evidence(const Lanes& gradient) const {
    if (period_ == 1) return 1;
    float &alike = pool_.estimates[kAlike], &square = pool_.estimates[kSquare];
    tally(kEcho) *= 1 - 1 / std::min(period_, kEchoRows);
    alike += kEchoRate * ((gradient * tally(kEcho)).sum() - alike);
    square += kEchoRate * (gradient.square().sum() - square);
    tally(kEcho) += gradient;
    return std::max(least_evidence_, square / (square + 2 * std::max(alike, 0.f) + 1e-30f));
  }

  // The loss has the gradient -slope * margin, and along the margin the curvature slope * bend.
  void filter(const Lanes& margin, float slope, float bend) {
    const auto column = [&](Index k) { return Lanes::Map(pool_.covariance + k * kLanes); };
    Lanes even = Lanes::Zero(), odd = even;
    for (Index k = 0; k < count_; k += 2) {
      even += column(k) * margin[k];
      odd += column(k + 1) * margin[k + 1];
    }
    const Lanes direction = even + odd;
    const float step = slope / (1 + slope * bend * std::max((margin * direction).sum(), 0.f));
    trust_ += step * direction;
    const Lanes shrinkage = std::sqrt(step * bend) * direction;
    for (Index k = 0; k < count_; ++k) column(k) -= shrinkage * shrinkage[k];
  }

  void wander() const {
    const float gain = kWanderRows * kWander * least_evidence_ * std::sqrt(least_evidence_);
    for (Index k = 0; k < kMaxOpinions; ++k) {
      float& variance = pool_.covariance[k * kLanes + k];
      if (variance != 0 && variance < kLargestVariance) variance += gain;
    }
  }

  // A negative weight bets that a member goes on being wrong, and late labels call that off too
  // late. The weights move to the nearest point, by their covariance, that is within bounds.
  void bound_trust() {
    for (Index k = 0; k < count_; ++k) {
      const auto column = Lanes::Map(pool_.covariance + k * kLanes);
      const float lack = tally(kLeastTrust)[k] - trust_[k];
      if (lack > 0 && column[k] > 0) trust_ += column * (lack / column[k]);
    }
    trust_ = trust_.max(tally(kLeastTrust));
  }

  // Trust does not tell an opinion's worth, since one that only repeats the others gets its share.
  // So the row is predicted again without it, the others' trust scaled up to the same total.
  void audit(Index item, Index label, float weight) {
    if (audits_ == 0) return;
    const float total = (trust_ * (1 - tally(kCorrects))).sum();
    const float error = weight * squared_error(chances_, label);
    for (const Index k : std::span(audited_, audits_)) {
      const float scale = total > 0 ? total / std::max(total - trust_[k], kLeastRest * total) : 1;
      const float* opinion = opinions_.at(k, item);
      for (Index c = 0; c < classes(); ++c) {
        without_[c] = scale * (scores_[c] - trust_[k] * (opinion[c] - opinion[0]));
      }
      softmax(without_, without_);
      const float gain = weight * squared_error(without_, label) - error;
      tally(kError)[k] = kAuditRetention * tally(kError)[k] + error;
      tally(kWorth)[k] = kAuditRetention * tally(kWorth)[k] + gain;
    }
  }

  float squared_error(const float* chances, Index label) const {
    float sum = 0;
    for (Index c = 0; c < classes(); ++c)
      sum += (chances[c] - (c == label)) * (chances[c] - (c == label));
    return sum;
  }

  const Pool& pool_;
  const Opinions& opinions_;
  const Index count_;
  const float period_, least_evidence_;
  Eigen::Map<Lanes> trust_;
  Lanes contrast_;  // by opinion: the log-odds of the second of two classes
  Index audited_[kMaxOpinions], audits_ = 0, keeper_ = -1;
  Index claimed_ = -1;  // the class of the last item that the keeper was sure of
  const Index padded_;  // the classes, up to whole Lanes
  std::vector<float> buffer_;
  float *const chances_, *const scores_;  // of each class, were the label not random
  float* const without_;                  // the same without an opinion
};

// Early on, the snapshots that late labels judge knew far less than the members that now answer,
// and say little about those.
float maturity(const Lateness& lateness, Index time) {
  if (!lateness.any()) return 1;
  const float known = 1 - static_cast<float>(lateness.snapshot_age(time)) / (time + 1);
  return known * known;
}

template <Index Classes>
[[gnu::flatten]] void run_with(const Pool& pool, const Segment& segment, const Opinions& opinions,
                               Index count, double* probabilities) {
  const RecentRows& memory = segment.memory;
  PoolRun<Classes> run(pool, opinions, count, segment.lateness.period);
  segment.walk(
      [&](Index item, Index time) {
        run.predict(item, probabilities + item * memory.classes);
        run.recall_absent(item, time, probabilities + item * memory.classes);
      },
      [&](Index item, Index time) {
        double* served = probabilities + item * memory.classes;
        run.predict(item, served);
        const Index label = memory.label(time);
        run.recall_absent(item, time, served);
        run.meet(time, label);
        memory.mistakes[memory.slot(time)] =
            is_mistaken(served, Classes > 0 ? Classes : memory.classes, label);
        const float weight = memory.weight(time) * maturity(segment.lateness, time);
        // No member could have named a class that it had not met.
        const bool was_known =
            !segment.lateness.any() || segment.lateness.known(time) > pool.arrived[label];
        if (memory.classes > 1 && was_known) run.learn(item, time, label, weight);
      });
}

}  // namespace

Index likeliest_class(const double* probabilities, Index classes) {
  Index best = -1;
  double most = 0;
  for (Index c = 0; c < classes; ++c) {
    best += (probabilities[c] > most) * (c - best);  // a branch here could not be foreseen
    most = std::max(most, probabilities[c]);
  }
  return best;
}

void run_pool(const Pool& pool, const Segment& segment, const Opinions& opinions, Index count,
              double* probabilities) {
  (opinions.classes == 2 ? run_with<2> : run_with<0>)(pool, segment, opinions, count,
                                                      probabilities);
}

}  // namespace gemcore
