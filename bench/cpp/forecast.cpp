// The regressor's two learners, a row at a time. A multiply-add counts as two operations.
#include <benchmark/benchmark.h>

#include <deque>
#include <vector>

#include "gemcore/forecast/network.hpp"
#include "gemcore/forecast/ridge.hpp"
#include "gemcore/runtime/floating_point.hpp"
#include "gemcore/runtime/random.hpp"

namespace gemcore {
namespace {

struct OwnStorage : Storage {
  std::deque<std::vector<double>> arrays;

  void* find(const std::string&, Type, Index rows, Index columns) override {
    return arrays.emplace_back(rows * columns).data();
  }
};

template <class Learn>
void learn_rows(benchmark::State& state, double multiply_adds, const Learn& learn) {
  Random random(0);
  Matrix rows(4096, state.range(0));
  for (double& value : rows.reshaped()) value = random.normal();
  const ScopedFloatFlags flags(float_flags() | kFlushSubnormals);
  Index row = 0;
  for (auto _ : state) {
    const double* x = &rows(row++ % rows.rows(), 0);
    learn(x, std::abs(x[0]) + x[1]);
  }
  state.counters["FLOP"] = {2 * multiply_adds, benchmark::Counter::kIsIterationInvariantRate};
}

// Once it has settled, each row stands in 8 places of a batch: forward, the gradients, and back
// through the second layer.
void forecast_network(benchmark::State& state) {
  OwnStorage storage;
  Network network(storage, "", state.range(0), 4096, 0);
  learn_rows(state, 8 * (2 * 32 * (state.range(0) + 1.0) + 3 * 32 * 16),
             [&](const double* x, double y) { network.learn(x, {y, 0}, 1, true, true); });
}

// Half a matrix for each row, and a third for its share of a factor and an inverse's diagonal.
void forecast_ridge(benchmark::State& state) {
  OwnStorage storage;
  Ridge ridge(storage, "", state.range(0), 2000, 1 << 30);
  learn_rows(state, state.range(0) * state.range(0) * 5.0 / 6,
             [&](const double* x, double y) { ridge.learn(x, y, 1, true); });
}

BENCHMARK(forecast_network)->ArgName("inputs")->Arg(10)->Arg(25)->Arg(205);
BENCHMARK(forecast_ridge)->ArgName("terms")->Arg(76)->Arg(346);

}  // namespace
}  // namespace gemcore
