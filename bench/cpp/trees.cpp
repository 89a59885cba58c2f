// The classifier's trees, tokens and pool. Trees compare and mask, and each such step on one value
// counts as one operation; a multiply-add counts as two.
#include <benchmark/benchmark.h>

#include <bit>
#include <cmath>
#include <vector>

#include "gemcore/classify/boosting.hpp"
#include "gemcore/classify/pooling.hpp"
#include "gemcore/classify/token_model.hpp"
#include "gemcore/classify/tokens.hpp"
#include "gemcore/runtime/random.hpp"

namespace gemcore {
namespace {

constexpr Index kRows = 16 * 1024 + kTreeBlock, kFeatures = 16, kTrees = 32, kItems = 512;

void count(benchmark::State& state, double rows, double operations_each) {
  state.counters["rows"] = {rows, benchmark::Counter::kIsIterationInvariantRate};
  state.counters["FLOP"] = {rows * operations_each, benchmark::Counter::kIsIterationInvariantRate};
}

struct Grove {
  std::vector<float> features, weights, scores, values;
  std::vector<std::int32_t> labels;
  std::vector<Splits> splits;

  const Index classes, width;

  explicit Grove(Index count)
      : features(kFeatures * kRows),
        weights(kRows, 1),
        splits(kTrees),
        classes(count),
        width(score_width(count)) {
    values.resize(kTrees * kLeaves * width);
    Random random(0);
    for (float& feature : features) feature = static_cast<float>(random.normal());
    for (Index i = 0; i < kRows; ++i) {
      const float score = features[i] * features[kRows + i] + features[2 * kRows + i];
      labels.push_back(static_cast<std::int32_t>(classes / (1.0001f + std::exp(-score))));
    }
    grow();
  }

  void grow() {
    const bool is_category[kFeatures] = {};
    std::vector<double> priorities(kFeatures, 1), gains(kFeatures);
    scores.assign(kRows * width, 0);
    boost({{features.data(), kRows},
           is_category,
           labels.data(),
           weights.data(),
           scores.data(),
           kRows,
           classes},
          {kLeaves, 31, 3000, 0.4f}, priorities.data(), 0, kTrees, splits.data(), values.data(),
          gains.data());
  }

  // Two comparisons and a mask for each split, and a sum for each score.
  double operations() const {
    double used = 0;
    for (const Splits& tree : splits) used += kLeaves - std::ranges::count(tree.left_leaves, 0u);
    return 3 * used + static_cast<double>(kTrees * outputs_for(classes));
  }
};

void trees_predict(benchmark::State& state) {
  Grove grove(state.range(0));
  for (auto _ : state) {
    add_scores({grove.splits.data(), grove.values.data(), kTrees, grove.classes},
               {grove.features.data(), kRows}, kRows, grove.scores.data());
  }
  count(state, kRows, grove.operations());
}

// Beside the leaves of all rows, 3,000 sampled ones are each set against 31 edges of each feature.
// Each score takes about eleven operations on its chance.
void trees_boost(benchmark::State& state) {
  Grove grove(state.range(0));
  for (auto _ : state) grove.grow();
  count(state, kRows,
        grove.operations() +
            kTrees * (11.0 * outputs_for(grove.classes) + kFeatures * 2 * 31 * 3000.0 / kRows));
}

// Rows of two classes, with no inputs and nine tokens each.
struct Stream {
  static constexpr Index kTokens = 9;
  std::vector<double> cells;
  std::vector<float> ones = std::vector<float>(kItems, 1), opinions;
  std::vector<std::int32_t> labels;
  bool mistakes[kItems];
  RecentRows memory;

  Stream() {
    Random random(0);
    for (Index i = 0; i < kItems; ++i) labels.push_back(static_cast<std::int32_t>(random.below(2)));
    for (Index i = 0; i < kItems * kTokens; ++i) {
      cells.push_back(
          std::bit_cast<double>(0xfffULL << 51 | 0x3f80ULL << kKeyBits | random.below(2000)));
    }
    for (Index i = 0; i < kMaxOpinions * kItems * 2; ++i)
      opinions.push_back(static_cast<float>(-random.uniform()));
    memory = {nullptr, ones.data(), labels.data(), ones.data(), mistakes, nullptr, kItems, 0, 2};
  }

  Segment segment() const {
    return {memory, {1, 0, 0}, 0, kItems, 0, {}, nullptr, {cells.data(), kTokens}, {}};
  }
  Opinions said() { return {opinions.data(), 2 * kItems, 2}; }
};

void token_model(benchmark::State& state) {
  constexpr Index kRoom = 4096;
  Stream stream;
  std::vector<float> bias(kWeightParts, 1), weights(kRoom * kWeightParts, 0.1f);
  std::vector<TokenEntry> entries(kRoom);
  std::vector<std::int32_t> index(2 * kRoom);
  Index used = 0, seen = 0;
  const TokenModel model{bias.data(), weights.data(), entries.data(), index.data(),
                         kRoom,       &used,          &seen};
  for (auto _ : state) run_token_model(model, stream.segment(), stream.said());
  count(state, kItems, 16 * (Stream::kTokens + 1));
}

// The covariance is read once and updated once.
void pool(benchmark::State& state) {
  Stream stream;
  Eigen::MatrixXf covariance = 0.05f * Eigen::MatrixXf::Identity(kMaxOpinions, kMaxOpinions);
  float trust[kMaxOpinions] = {}, tallies[kTallies * kMaxOpinions] = {};
  float estimates[kEstimates] = {0.05f}, shares[] = {0.5f, 0.5f};
  Index absent_from[2] = {}, arrived[2] = {};
  std::vector<double> served(2 * kItems);
  for (auto _ : state) {
    run_pool({trust, covariance.data(), tallies, estimates, shares, absent_from, arrived},
             stream.segment(), stream.said(), 12, served.data());
  }
  count(state, kItems, 4 * 12 * kMaxOpinions);
}

BENCHMARK(trees_predict)->Arg(2)->Arg(32);  // classes
BENCHMARK(trees_boost)->Arg(2)->Arg(32);
BENCHMARK(token_model);
BENCHMARK(pool);

}  // namespace
}  // namespace gemcore
