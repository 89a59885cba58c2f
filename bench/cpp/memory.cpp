// The long memory's kernels. Arguments: rows, then features. A multiply-add is two operations.
#include <benchmark/benchmark.h>

#include "gemcore/basis/filters.hpp"
#include "gemcore/basis/timing.hpp"
#include "gemcore/linalg/large_gram.hpp"
#include "gemcore/runtime/random.hpp"

namespace gemcore {
namespace {

constexpr Index kInputs = 20;
constexpr Noise kNoise{0.3, 0.7, 0.9, 0};
// For each feature of a row: a product and a lag; and a Kalman update of two parts.
constexpr double kLagging = 4, kWhitening = 8;

struct Log {
  explicit Log(const benchmark::State& state)
      : u(state.range(0), kInputs),
        terms(state.range(1), 2),
        time(Vector::LinSpaced(u.rows(), 0, u.rows() - 1)),
        ones(Vector::Ones(u.rows())),
        dead_time(Vector::Constant(kInputs, 3)),
        time_constant(Vector::Constant(terms.rows(), 4)),
        all(Indices::LinSpaced(u.rows(), 0, u.rows() - 1)) {
    Random random(0);
    for (double& value : u.reshaped()) value = 2 * random.uniform() - 1;
    for (Index& place : terms.reshaped()) place = random.below(kInputs * kDegrees);
    rows = features();
  }

  Matrix features() const {
    return lagged_features(u, time, 0, terms, dead_time, time_constant, Vector(), ones, 1);
  }

  Matrix u, rows;
  Terms terms;
  Vector time, ones, dead_time, time_constant;
  Indices all;
};

// `each` and `by_pair` are a row's operations for each feature, and for each pair of them.
template <class Kernel>
void add(const char* name, double each, double by_pair, Kernel kernel) {
  const auto run = [=](benchmark::State& state) {
    Log log(state);
    for (auto _ : state) benchmark::DoNotOptimize(kernel(log));
    state.counters["FLOP"] = {log.rows.size() * (each + by_pair * log.rows.cols() / 2),
                              benchmark::Counter::kIsIterationInvariantRate};
  };
  benchmark::RegisterBenchmark(name, run)->Args({4096, 31})->Args({2048, 290});
}

[[maybe_unused]] const bool kRegistered = [] {
  add("lagged_features", kLagging, 0, [](Log& log) { return log.features(); });
  add("whiten", kWhitening, 0, [](Log& log) {
    Doubt<double> doubt;
    Matrix means = Matrix::Zero(2, log.rows.cols());
    whiten(log.rows, kalman_gains(log.time, kNoise, doubt, true), means);
    return means;
  });
  add("gram/double", 0, 2, [](Log& log) { return large_gram(log.rows, false, 1); });
  add("gram/single", 0, 2, [](Log& log) { return large_gram(log.rows, true, 1); });
  return true;
}();

// Candidates that differ in every feature, so that none of the work is shared.
void dynamics(benchmark::State& state) {
  constexpr Index kCandidates = 8;
  const Log log(state);
  const Vector steps = Vector::LinSpaced(kCandidates, 1, kCandidates);
  const Matrix dead_times = steps * log.dead_time.transpose(),
               lags = steps * log.time_constant.transpose();
  for (auto _ : state) {
    benchmark::DoNotOptimize(dynamics_misfits({log.u, log.time, log.ones, log.all, log.ones},
                                              log.terms, dead_times, lags, kNoise, 1));
  }
  state.counters["FLOP"] = {
      kCandidates * log.rows.size() * (kLagging + kWhitening + log.rows.cols()),
      benchmark::Counter::kIsIterationInvariantRate};
}
BENCHMARK(dynamics)->Args({4096, 31});

// For each noise, a row takes about 35 operations.
void noises(benchmark::State& state) {
  const Log log(state);
  const Vector residuals = log.u.col(0);
  const std::vector<Noise> candidates(8, kNoise);
  for (auto _ : state)
    benchmark::DoNotOptimize(noise_misfits(residuals, log.time, log.ones, candidates));
  state.counters["FLOP"] = {35.0 * 8 * residuals.size(),
                            benchmark::Counter::kIsIterationInvariantRate};
}
BENCHMARK(noises)->Args({4096, 1});

}  // namespace
}  // namespace gemcore
