// One step of sixteen networks. A multiply-add counts as two operations.
#include "gemcore/classify/mlp.hpp"

#include <benchmark/benchmark.h>

#include "gemcore/runtime/parallel.hpp"
#include "gemcore/runtime/random.hpp"

namespace gemcore {
namespace {

// Arguments: inputs, hidden units, classes, rows in the batch, whether the lanes are joined.
void mlp_step(benchmark::State& state) {
  const Index sizes[] = {state.range(0), state.range(1), state.range(2)}, rows = state.range(3);
  const Architecture architecture{sizes, 0.01f, 1, state.range(4) != 0};
  const Index size = architecture.weight_count();
  Random random(0);
  LanesBuffer weights(size), velocity(size, Lanes::Zero());
  for (Lanes& lanes : weights) {
    for (float& weight : lanes) weight = 0.05f * static_cast<float>(random.normal());
  }
  std::vector<float> inputs(rows * (sizes[0] + 1)), row_weights(rows, 1);
  for (float& input : inputs) input = static_cast<float>(random.normal());
  std::vector<const float*> starts(rows);
  for (Index row = 0; row < rows; ++row) starts[row] = &inputs[row * (sizes[0] + 1)];
  std::vector<std::int32_t> labels(rows);
  for (std::int32_t& label : labels) label = static_cast<std::int32_t>(random.below(sizes[2]));

  Networks networks(architecture, rows);
  const Descent descent{weights.data(), architecture.joined ? nullptr : velocity.data(),
                        Lanes::Constant(1e-6f), Lanes::Constant(0.5f)};
  // The library runs its kernels inside this loop, which flushes subnormals.
  parallel_for(1, 0, 1, [&](Index) {
    for (auto _ : state) {
      networks.train(descent, {starts.data(), labels.data(), row_weights.data(), rows});
    }
  });
  // Forward and gradient for each row, the way back through the top layer, then the update.
  const Index multiply_adds =
      rows * (2 * size + sizes[1] * sizes[2]) + (architecture.joined ? 1 : 2) * size;
  state.counters["FLOP"] = {2.0 * kLanes * multiply_adds,
                            benchmark::Counter::kIsIterationInvariantRate};
}

BENCHMARK(mlp_step)
    ->ArgNames({"inputs", "hidden", "classes", "rows", "joined"})
    ->Args({8, 20, 2, 1, 0})
    ->Args({8, 20, 2, 16, 0})
    ->Args({100, 20, 10, 1, 0})
    ->Args({100, 20, 10, 16, 0})
    ->Args({8, 6, 2, 1, 0})
    ->Args({1000, 6, 2, 1, 0})
    ->Args({8, 4, 2, 32, 1})
    ->Args({100, 4, 10, 32, 1})
    ->Args({1000, 4, 2, 32, 1});

}  // namespace
}  // namespace gemcore
