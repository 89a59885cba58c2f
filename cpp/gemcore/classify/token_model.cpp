#include "gemcore/classify/token_model.hpp"

#include <cmath>
#include <vector>

#include "gemcore/classify/tokens.hpp"
#include "gemcore/simd/softmax.hpp"

namespace gemcore {
namespace {

constexpr float kForgetting = 0.001f;  // of a weight's certainty, at each of its rows
constexpr float kLeastCurvature = 0.25f;
// The prior standard deviations, beside 1 for a category.
constexpr float kWordScale = 0.5f, kInputScale = 0.7f, kBiasScale = 3;

// The cell of the index that names this key's entry, or else the empty one in which it belongs.
std::int32_t& cell_of(const TokenModel& model, std::int64_t key) {
  const Index mask = 2 * model.room - 1;
  Index at = static_cast<Index>(static_cast<std::uint64_t>(key) * 0x9e3779b97f4a7c15 >> 32) & mask;
  while (model.index[at] != 0 && model.entries[model.index[at] - 1].key != key)
    at = (at + 1) & mask;
  return model.index[at];
}

class TokenRun {
 public:
  TokenRun(const TokenModel& model, const Segment& segment, const Opinions& opinions)
      : model_(model),
        segment_(segment),
        opinions_(opinions),
        outputs_(outputs_for(opinions.classes)),
        scores_(lanes_for(outputs_) * kLanes),
        spread_(outputs_),
        chances_(scores_.size()) {}

  void answer(Index item) {
    if (*model_.used == 0) return;
    gather(item, false);
    opine(item, [](const Term&) { return kMean; });
  }

  void learn(Index item, Index time) {
    const bool was_resting = *model_.used == 0;
    gather(item, true);
    if (*model_.used == 0) return;
    // A weight's snapshot is taken only when it first changes after the networks' is.
    const Lateness& lateness = segment_.lateness;
    const Index snapshot = lateness.any() ? time - lateness.snapshot_age(time) : time;
    if (!was_resting) {
      opine(item, [&](const Term& term) { return *term.seen < snapshot ? kMean : kJudged; });
    }
    for (const Term& term : terms_) {
      if (lateness.any() && *term.seen < snapshot) {
        std::copy_n(term.part(kMean, outputs_), outputs_, term.part(kJudged, outputs_));
      }
    }
    update(segment_.memory.label(time), segment_.memory.weight(time));
    for (const Term& term : terms_) *term.seen = time;
  }

 private:
  struct Term {
    float* weights;
    std::int64_t* seen;
    float value;

    float* part(WeightPart which, Index outputs) const { return weights + which * outputs; }
  };

  // The tokens, and then the inputs that are not 0.
  void gather(Index item, bool learns) {
    terms_.clear();
    const Index size = kWeightParts * outputs_;
    const std::span cells(segment_.raw(item), segment_.cells(item));
    for (const double cell : cells.subspan(segment_.memory.width)) {
      const Token token(cell);
      if (!token.is_valid()) continue;
      std::int32_t& found = cell_of(model_, token.key());
      if (found == 0 && learns && *model_.used < model_.room) {
        model_.entries[*model_.used] = {token.key(), -1, 0, 0};
        found = static_cast<std::int32_t>(++*model_.used);
      }
      if (found == 0) continue;
      TokenEntry& entry = model_.entries[found - 1];
      const float largest = std::max(entry.largest, std::abs(token.value()));
      const float value = token.value() / largest * (token.is_part() ? kWordScale : 1);
      terms_.push_back({model_.weights + (found - 1) * size, &entry.seen, value});
      if (learns) entry.largest = largest, entry.rows += 1;
    }
    tokens_ = std::ssize(terms_);
    const float* inputs = segment_.input(item);
    for (Index j = 0; j <= segment_.memory.width; ++j) {
      if (inputs[j] == 0) continue;
      terms_.push_back({model_.input_weights + j * size, model_.input_seen + j,
                        inputs[j] * (j ? kInputScale : kBiasScale)});
    }
  }

  void add_score(const Term& term, WeightPart part) {
    const float* weights = term.part(part, outputs_);
    for (Index k = 0; k < outputs_; ++k) scores_[k] += term.value * weights[k];
  }

  const float* chances() {
    if (outputs_ > 1) {
      softmax(scores_.data(), outputs_, chances_.data());
    } else {
      chances_[1] = 1 / (1 + std::exp(-std::min(std::max(-20.f, scores_[0]), 20.f)));
      chances_[0] = 1 - chances_[1];
    }
    return chances_.data();
  }

  template <class Choice>
  void opine(Index item, const Choice& part_of) {
    std::ranges::fill(scores_, 0.f);
    for (const Term& term : std::span(terms_).first(tokens_)) add_score(term, part_of(term));
    std::copy_n(chances(), opinions_.classes, opinions_.at(1, item));
    for (const Term& term : std::span(terms_).subspan(tokens_)) add_score(term, part_of(term));
    std::copy_n(chances(), opinions_.classes, opinions_.at(0, item));
  }

  // One step of an extended Kalman filter whose weights are taken to be independent.
  void update(Index label, float weight) {
    std::ranges::fill(scores_, 0.f);
    std::ranges::fill(spread_, 0.f);
    for (const Term& term : terms_) {
      add_score(term, kMean);
      const float* variance = term.part(kVariance, outputs_);
      for (Index k = 0; k < outputs_; ++k) spread_[k] += term.value * term.value * variance[k];
    }
    const float* chance = chances();
    const std::span step = scores_, shrinkage = spread_;
    for (Index k = 0, c = outputs_ == 1; k < outputs_; ++k, ++c) {
      const float error = (c == label) - chance[c];
      // A surprise counts as curvature, or the first row of a rare class would count for too much.
      const float curvature =
          weight * std::max(chance[c] * (1 - chance[c]), kLeastCurvature * std::abs(error));
      const float damping = 1 / (1 + curvature * spread_[k]);
      step[k] = weight * error * damping;
      shrinkage[k] = curvature * damping;
    }
    for (const Term& term : terms_) {
      float *mean = term.part(kMean, outputs_), *variance = term.part(kVariance, outputs_);
      for (Index k = 0; k < outputs_; ++k) {
        const float reach = variance[k] * term.value;
        mean[k] += reach * step[k];
        variance[k] += kForgetting * (kPriorVariance - variance[k]) - reach * reach * shrinkage[k];
      }
    }
  }

  const TokenModel& model_;
  const Segment& segment_;
  const Opinions& opinions_;
  const Index outputs_;
  std::vector<Term> terms_;
  Index tokens_ = 0;  // among the terms
  std::vector<float> scores_, spread_, chances_;
};

}  // namespace

std::pair<Index, Index> count_tokens(std::span<const double> cells) {
  Index tokens = 0, parts = 0;
  for (const double cell : cells) {
    const Token token(cell);
    const Index is_valid = token.is_valid();
    tokens += is_valid;
    parts += is_valid & token.is_part();
  }
  return {tokens, tokens - parts};
}

void index_tokens(const TokenModel& model) {
  for (std::int32_t entry = 0; entry < *model.used; ++entry) {
    cell_of(model, model.entries[entry].key) = entry + 1;
  }
}

void run_token_model(const TokenModel& model, const Segment& segment, const Opinions& opinions) {
  // Until the first token, logarithms of exactly 0: as if it were resting.
  for (Index k = 0; k < kTokenOpinions; ++k) {
    std::fill(opinions.at(k, 0), opinions.at(k, segment.items()), 1 - kProbabilityFloor);
  }
  if (model.room == 0 || opinions.classes < 2) return;
  TokenRun run(model, segment, opinions);
  segment.walk([&](Index item, Index) { run.answer(item); },
               [&](Index item, Index time) { run.learn(item, time); });
}

}  // namespace gemcore
