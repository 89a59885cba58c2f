#include "gemcore/classify/recall.hpp"

#include <cmath>

namespace gemcore {
namespace {

constexpr double kUsualRate = 0.002;  // at which the usual loss follows the live one
constexpr double kLargestLoss = 4;
constexpr double kLossFactor = 1.5, kLossSlack = 0.15;  // a loss is in excess beyond these
constexpr double kWakingExcess = 5;
// Each waking makes the next harder for a while, or a noisy stream would never let them sleep.
constexpr double kFatigueRetention = 0.99, kFatigueFactor = 2;
constexpr double kFirstOdds = 0.03, kMostOdds = 300;
constexpr double kLeastOdds = 1e-3, kLeastShare = 0.01;  // of the best's; below either, it sleeps
constexpr double kRetention = 0.98;  // of the odds at each row, so that a tie goes to the live one
constexpr double kDoubt = 0.01;      // is added to both chances, so that no one row settles it

class RecallRun {
 public:
  RecallRun(const Recall& recall, const Segment& segment)
      : recall_(recall), segment_(segment), classes_(segment.memory.classes) {}

  void answer(Index item, double* served) {
    if (is_awake()) {
      consult(item);
      mix(served);
    }
  }

  void learn(Index item, Index time, double* served) {
    const Index label = segment_.memory.label(time);
    const double live = served[label];
    const bool was_awake = is_awake();
    if (was_awake) {
      consult(item);
      mix(served);
      const bool is_wrong = *std::max_element(served, served + classes_) > served[label];
      recall_.watch[kSavedMistakes] +=
          segment_.memory.mistakes[segment_.memory.slot(time)] - is_wrong;
    }
    if (is_surprised(live)) {
      for (double& odds : recall_.odds) odds = std::max(odds, kFirstOdds);
      consult(item);
    } else if (!was_awake) {
      return;
    }
    const double least = std::max(kLeastOdds, kLeastShare * std::ranges::max(recall_.odds));
    for (Index k = 0; k < std::ssize(recall_.odds); ++k) {
      double& odds = recall_.odds[k];
      odds *= kRetention * (opinions_[k * classes_ + label] + kDoubt) / (live + kDoubt);
      odds = odds > least ? std::min(odds, kMostOdds) : 0;
      recall_.use[k] += odds > 1;
    }
  }

 private:
  bool is_awake() const {
    return std::ranges::any_of(recall_.odds, [](double odds) { return odds > 0; });
  }

  // A CUSUM test of the live ensemble's log loss.
  bool is_surprised(double chance) {
    double &usual = recall_.watch[kUsualLoss], &excess = recall_.watch[kExcessLoss];
    const double loss = std::min<double>(-std::log(static_cast<float>(chance)), kLargestLoss);
    excess = std::max(0.0, excess + loss - kLossFactor * usual - kLossSlack);
    usual += kUsualRate * (loss - usual);
    double& fatigue = recall_.watch[kFatigue];
    fatigue *= kFatigueRetention;
    if (excess < kWakingExcess + fatigue) return false;
    excess = 0;
    fatigue = kFatigueFactor * (fatigue + 1);
    return true;
  }

  void consult(Index item) {
    opinions_.assign(recall_.odds.size() * classes_, 0);
    const Index after[] = {0};
    const LabelledBatch query{{},   nullptr, nullptr, 0, {segment_.raw(item), segment_.cells(item)},
                              after};
    for (Index k = 0; k < std::ssize(recall_.odds); ++k) {
      const Concept& frozen = recall_.concepts[k];
      if (recall_.odds[k] > 0) {
        run_ensemble(*frozen.ensemble, query, frozen.time, &opinions_[k * classes_]);
      }
    }
  }

  void mix(double* served) const {
    double total = 1;
    for (Index k = 0; k < std::ssize(recall_.odds); ++k) {
      total += recall_.odds[k];
      for (Index c = 0; c < classes_; ++c)
        served[c] += recall_.odds[k] * opinions_[k * classes_ + c];
    }
    for (Index c = 0; c < classes_; ++c) served[c] /= total;
  }

  const Recall& recall_;
  const Segment& segment_;
  const Index classes_;
  std::vector<double> opinions_;  // concept, class
};

}  // namespace

void run_recall(const Recall& recall, const Segment& segment, double* probabilities) {
  if (recall.concepts.empty()) return;
  RecallRun run(recall, segment);
  const Index classes = segment.memory.classes;
  segment.walk(
      [&](Index item, Index) { run.answer(item, probabilities + item * classes); },
      [&](Index item, Index time) { run.learn(item, time, probabilities + item * classes); });
}

}  // namespace gemcore
