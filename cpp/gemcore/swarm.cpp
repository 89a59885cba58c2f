#include "gemcore/swarm.hpp"

#include "gemcore/parallel.hpp"
#include "gemcore/random.hpp"

namespace gemcore {
namespace {

constexpr float kLossRetention = 1 - 1.f / 500;
constexpr float kVoteSharpness = 0.1f;
constexpr Index kAveragingInterval = 8;
constexpr float kJoinedRetention = 1 - 3e-4f;

void allow_interrupt(Index item) {
  if (item % 16 == 15) check_interrupt();
}

bool takes_a_step(const Block& block, const Segment& segment) {
  return segment.first % block.batch_size + segment.rows >= block.batch_size;
}

class BlockRun {
 public:
  BlockRun(const Block& block, const Segment& segment)
      : block_(block),
        segment_(segment),
        memory_(segment.memory),
        size_(block.architecture.weight_count()),
        width_(block.architecture.inputs() + 1),
        capacity_(takes_a_step(block, segment) ? block.batch_size + block.replays : 1),
        networks_(block.architecture, capacity_),
        inputs_(capacity_ * width_),
        labels_(capacity_),
        weights_(capacity_) {}

  void answer(Index item, float* opinion) {
    allow_interrupt(item);
    networks_.predict(served(), segment_.input(item), 1);
    vote(opinion);
  }

  void learn(Index item, Index time, float* opinion) {
    allow_interrupt(item);
    const Lateness& lateness = segment_.lateness;
    const bool steps = (time + 1) % block_.batch_size == 0;
    if (lateness.any() && lateness.snapshot_age(time) == 0) {
      std::copy_n(served(), size_, copy(kSnapshot));
    }
    // A step begins by predicting its rows, so a prompt label needs no pass of its own.
    const bool judged_by_step = steps && !lateness.any() && block_.horizon == 0;
    if (!judged_by_step) {
      networks_.predict(lateness.any() ? copy(kSnapshot) : served(), segment_.input(item), 1);
      judge(time, opinion);
    }
    if (steps) step(time);
    if (judged_by_step) judge(time, opinion);
    if (block_.horizon > 0 && (time + 1) % kAveragingInterval == 0) average(time);
  }

 private:
  Lanes* copy(Copy which) const { return block_.copies + which * size_; }
  Lanes* served() const { return copy(block_.horizon > 0 ? kAveraged : kLive); }

  [[gnu::flatten]] void vote(float* opinion) const {
    const Lanes* probabilities = networks_.probabilities(0);
    if (block_.architecture.joined) {
      for (Index c = 0; c < memory_.classes; ++c) opinion[c] = probabilities[c][0];
      return;
    }
    const Lanes& loss = block_.traits[kLoss];
    Lanes say = (kVoteSharpness * (loss.minCoeff() - loss)).max(-30.f).exp();
    say /= say.sum();
    for (Index c = 0; c < memory_.classes; ++c) opinion[c] = (say * probabilities[c]).sum();
  }

  [[gnu::flatten]] void judge(Index time, float* opinion) {
    vote(opinion);
    if (block_.architecture.joined) return;
    const Lanes loss = surprise(networks_.probabilities(0)[memory_.label(time)]);
    block_.traits[kLoss] = kLossRetention * block_.traits[kLoss] + memory_.weight(time) * loss;
  }

  // The batch holds the newest row, the other new ones, then the replays.
  void step(Index time) {
    for (Index row = 0; row < capacity_; ++row) {
      const Index source = row < block_.batch_size ? time - row : replayed(time, row);
      std::copy_n(memory_.input(source), width_, &inputs_[row * width_]);
      labels_[row] = memory_.label(source);
      weights_[row] = memory_.weight(source);
    }
    networks_.train({copy(kLive), copy(kVelocity), block_.traits[kRate] / block_.batch_size,
                     block_.traits[kMomentum], block_.architecture.joined ? kJoinedRetention : 1},
                    {inputs_.data(), labels_.data(), weights_.data(), capacity_});
  }

  Index replayed(Index time, Index row) const {
    const std::uint64_t draw = random_at(block_.key, std::uint32_t(time * capacity_ + row));
    return time - static_cast<Index>(draw * (time - segment_.oldest + 1) >> 32);
  }

  void average(Index time) {
    const Index horizon = std::min(block_.horizon, time / 4);
    const float share = kAveragingInterval / float(std::max(horizon, kAveragingInterval));
    Lanes *averaged = copy(kAveraged), *live = copy(kLive);
    for (Index i = 0, size = size_; i < size; ++i) averaged[i] += share * (live[i] - averaged[i]);
  }

  const Block& block_;
  const Segment& segment_;
  const Memory& memory_;
  const Index size_, width_, capacity_;
  Networks networks_;
  std::vector<float> inputs_;
  std::vector<std::int32_t> labels_;
  std::vector<float> weights_;
};

}  // namespace

void run_block(const Block& block, const Segment& segment, const Opinions& opinions) {
  BlockRun run(block, segment);
  segment.walk([&](Index item, Index) { run.answer(item, opinions.at(0, item)); },
               [&](Index item, Index time) { run.learn(item, time, opinions.at(0, item)); });
}

}  // namespace gemcore
