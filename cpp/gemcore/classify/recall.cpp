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
constexpr double kMostLateOdds = 2;  // a wrong recall stands until late labels show it
constexpr double kLeastOdds = 1e-3, kLeastShare = 0.01;  // of the best's; below either, it sleeps
constexpr double kRetention = 0.98;  // of the odds at each row, so that a tie goes to the live one
constexpr double kDoubt = 0.01;      // is added to both chances, so that no one row settles it
constexpr Index kFewestAhead = 3, kMostAhead = 64;

// A concept's answers to consecutive rows, or to consecutive queries. They are worked out ahead,
// the further the longer it stays awake, since a single item costs several times its share.
class Answers {
 public:
  const double* to(Index item, const Concept& frozen, const Segment& segment) {
    const Index classes = frozen.ensemble->memory.classes;
    if (item >= stop_) {
      const Index wanted =
          std::clamp(item == stop_ ? 2 * (stop_ - first_) : 0, kFewestAhead, kMostAhead);
      first_ = item;
      stop_ = std::min(item + wanted, item < segment.rows ? segment.rows : segment.items());
      static constexpr Index kAtOnce[kMostAhead] = {};
      const LabelledBatch queries{{},
                                  nullptr,
                                  nullptr,
                                  0,
                                  {segment.raw(item), segment.cells(item)},
                                  std::span(kAtOnce, stop_ - first_)};
      chances_.resize((stop_ - first_) * classes);
      run_ensemble(*frozen.ensemble, queries, frozen.time, chances_.data());
    }
    return &chances_[(item - first_) * classes];
  }

 private:
  Index first_ = 0, stop_ = 0;
  std::vector<double> chances_;
};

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
      const bool is_wrong = is_mistaken(served, classes_, label);
      recall_.watch[kSavedMistakes] +=
          segment_.memory.mistakes[segment_.memory.slot(time)] - is_wrong;
    }
    if (is_surprised(live)) {
      for (double& odds : recall_.odds) odds = std::max(odds, kFirstOdds);
      consult(item);
    } else if (!was_awake) {
      return;
    }
    const double weight = segment_.memory.weight(time);
    const double most = segment_.lateness.period > kLatePeriod ? kMostLateOdds : kMostOdds;
    const double least = std::max(kLeastOdds, kLeastShare * std::ranges::max(recall_.odds));
    for (Index k = 0; k < std::ssize(recall_.odds); ++k) {
      double& odds = recall_.odds[k];
      // Unweighted, a concept would win by ignoring the weights that the live ensemble heeds.
      const double ratio = (opinions_[k * classes_ + label] + kDoubt) / (live + kDoubt);
      odds *= kRetention * (weight == 1 ? ratio : std::pow(ratio, weight));
      odds = odds > least ? std::min(odds, most) : 0;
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
    std::vector<Answers>& answers = item < segment_.rows ? to_rows_ : to_queries_;
    answers.resize(recall_.odds.size());
    for (Index k = 0; k < std::ssize(recall_.odds); ++k) {
      const Concept& frozen = recall_.concepts[k];
      if (recall_.odds[k] > 0) {
        std::copy_n(answers[k].to(item, frozen, segment_), frozen.ensemble->memory.classes,
                    &opinions_[k * classes_]);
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
  std::vector<double> opinions_;               // concept, class
  std::vector<Answers> to_rows_, to_queries_;  // by concept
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
