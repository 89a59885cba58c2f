#include "gemcore/classify/mlp_bank.hpp"

#include "gemcore/runtime/parallel.hpp"
#include "gemcore/runtime/random.hpp"

namespace gemcore {
namespace {

constexpr float kLossRetention = 1 - 1.f / kLossHorizon;
constexpr float kVoteSharpness = 0.1f;
constexpr Index kAveragingInterval = 8;
constexpr Index kRunRows = kAveragingInterval;  // predicted together
constexpr Index kFewSums = 5;                   // are quicker one by one
constexpr float kJoinedRetention = 1 - 3e-4f;

void allow_interrupt(Index item) {
  if (item % 16 == 15) check_interrupt();
}

bool takes_a_step(const MlpBank& bank, const Segment& segment) {
  return segment.first % bank.batch_size + segment.rows >= bank.batch_size;
}

class BankRun {
 public:
  BankRun(const MlpBank& bank, const Segment& segment, const Opinions& opinions)
      : bank_(bank),
        segment_(segment),
        opinions_(opinions),
        memory_(segment.memory),
        size_(bank.architecture.weight_count()),
        capacity_(takes_a_step(bank, segment) ? bank.batch_size + bank.replays : 0),
        networks_(bank.architecture, std::max(capacity_, std::min(kRunRows, segment.items()))),
        inputs_(capacity_),
        labels_(capacity_),
        weights_(capacity_) {}

  void answer(Index item) {
    allow_interrupt(item);
    if (item < answered_) return;
    const auto places = segment_.after.subspan(item - segment_.rows);
    Index count = 1;
    while (count < std::min(kRunRows, std::ssize(places)) && places[count] == places[0]) ++count;
    opine(served(), item, count);
    answered_ = item + count;
  }

  void learn(Index item, Index time) {
    allow_interrupt(item);
    const Lateness& lateness = segment_.lateness;
    const bool steps = (time + 1) % bank_.batch_size == 0;
    if (lateness.any() && lateness.snapshot_age(time) == 0) {
      std::copy_n(served(), size_, copy(kSnapshot));
      bank_.traits[kSnapshotLoss] = bank_.traits[kLoss];
    }
    // A step begins by predicting its rows, so a prompt label needs no pass of its own.
    const bool judged_by_step = steps && !lateness.any() && bank_.horizon == 0;
    if (!judged_by_step && item >= opined_) {
      opined_ = item + rows_at_once(item, time);
      opine(lateness.any() ? copy(kSnapshot) : served(), item, opined_ - item);
      judge(time);
    }
    if (steps) step(time);
    if (judged_by_step) {
      vote(0, item);
      judge(time);
    }
    if (bank_.horizon > 0 && (time + 1) % kAveragingInterval == 0) average(time);
  }

 private:
  Lanes* copy(Copy which) const { return bank_.copies + which * size_; }
  Lanes* served() const { return copy(bank_.horizon > 0 ? kAveraged : kLive); }

  // How many rows, from this one on, are predicted by the same weights and weighed by no label.
  Index rows_at_once(Index item, Index time) const {
    if (!bank_.architecture.joined || bank_.horizon == 0) return 1;
    const Lateness& lateness = segment_.lateness;
    const Index unchanged =
        lateness.any() ? lateness.period - lateness.snapshot_age(time) : kRunRows;
    return std::min({unchanged, kRunRows - time % kRunRows, segment_.rows - item});
  }

  void opine(const Lanes* weights, Index item, Index count) {
    const float* inputs[kRunRows];
    for (Index row = 0; row < count; ++row) inputs[row] = segment_.input(item + row);
    networks_.predict(weights, inputs, count);
    for (Index row = 0; row < count; ++row) vote(row, item + row);
  }

  [[gnu::flatten]] void vote(Index row, Index item) const {
    float* opinion = opinions_.at(0, item);
    const Index classes = memory_.classes;
    if (bank_.architecture.joined) {
      std::copy_n(networks_.joined_probabilities(row), classes, opinion);
      return;
    }
    // A snapshot's vote must not gain from the labels that came after it.
    const bool is_snapshot = segment_.lateness.any() && item < segment_.rows;
    const Lanes& loss = bank_.traits[is_snapshot ? kSnapshotLoss : kLoss];
    Lanes say = exponential(kVoteSharpness * (loss.minCoeff() - loss));
    say *= 1 / say.sum();
    const auto share = [&, chances = networks_.probabilities(row)](Index c) {
      return say * chances[c];
    };
    if (classes > kFewSums)
      return sum_each(classes, share, [&](Index c, float sum) { opinion[c] = sum; });
    for (Index c = 0; c < classes; ++c) opinion[c] = share(c).sum();
  }

  [[gnu::flatten]] void judge(Index time) {
    if (bank_.architecture.joined) return;
    const Lanes loss = surprise(networks_.probabilities(0)[memory_.label(time)]);
    bank_.traits[kLoss] = kLossRetention * bank_.traits[kLoss] + memory_.weight(time) * loss;
  }

  // The batch holds the newest row, the other new ones, then the replays.
  void step(Index time) {
    for (Index row = 0; row < capacity_; ++row) {
      const Index source = row < bank_.batch_size ? time - row : replayed(time, row);
      inputs_[row] = memory_.input(source);
      labels_[row] = memory_.label(source);
      weights_[row] = memory_.weight(source);
    }
    networks_.train(
        {copy(kLive), bank_.architecture.joined ? nullptr : copy(kVelocity),
         bank_.traits[kRate] / bank_.batch_size, bank_.traits[kMomentum], kJoinedRetention},
        {inputs_.data(), labels_.data(), weights_.data(), capacity_});
  }

  Index replayed(Index time, Index row) const {
    const std::uint64_t draw = random_at(bank_.key, std::uint32_t(time * capacity_ + row));
    return time - static_cast<Index>(draw * (time - segment_.oldest + 1) >> 32);
  }

  void average(Index time) {
    const Index horizon = std::min(bank_.horizon, time / 4);
    const float share = kAveragingInterval / float(std::max(horizon, kAveragingInterval));
    Lanes *averaged = copy(kAveraged), *live = copy(kLive);
    for (Index i = 0, size = size_; i < size; ++i) averaged[i] += share * (live[i] - averaged[i]);
  }

  const MlpBank& bank_;
  const Segment& segment_;
  const Opinions& opinions_;
  const RecentRows& memory_;
  const Index size_, capacity_;
  Networks networks_;
  std::vector<const float*> inputs_;
  std::vector<std::int32_t> labels_;
  std::vector<float> weights_;
  Index answered_ = 0, opined_ = 0;  // the first query and the first row that have no opinion yet
};

}  // namespace

void run_bank(const MlpBank& bank, const Segment& segment, const Opinions& opinions) {
  BankRun run(bank, segment, opinions);
  segment.walk([&](Index item, Index) { run.answer(item); },
               [&](Index item, Index time) { run.learn(item, time); });
}

}  // namespace gemcore
