// One step of sixteen networks, and the sums of their inputs. A multiply-add is two operations.
#include "gemcore/classify/mlp.hpp"

#include <benchmark/benchmark.h>

#include "gemcore/classify/scaling.hpp"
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

// Argument: inputs. Each takes two sums, a size and a multiply-add.
void sums_by_class(benchmark::State& state) {
  constexpr Index kRows = 512, kClasses = 3;
  const Index width = state.range(0);
  std::vector<float> inputs(kRows * (width + 1), 1);
  std::vector<std::int32_t> labels;
  std::vector<Index> slots;
  for (Index row = 0; row < kRows; ++row) slots.push_back(row), labels.push_back(row % kClasses);
  const RecentRows memory{nullptr, inputs.data(), labels.data(), nullptr, nullptr,
                          nullptr, kRows,         width,         kClasses};
  for (auto _ : state) benchmark::DoNotOptimize(class_sums(memory, slots));
  state.counters["FLOP"] = {5.0 * kRows * width, benchmark::Counter::kIsIterationInvariantRate};
}
BENCHMARK(sums_by_class)->Arg(100);

}  // namespace
}  // namespace gemcore
