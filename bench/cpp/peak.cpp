// This core's peak arithmetic rate: independent multiply-adds that never leave the registers.
#include <benchmark/benchmark.h>

#include <Eigen/Core>

namespace {

template <class Scalar>
void peak(benchmark::State& state) {
  using Register = Eigen::Array<Scalar, EIGEN_MAX_STATIC_ALIGN_BYTES / sizeof(Scalar), 1>;
  constexpr int kChains = 12, kRounds = 4096;
  Scalar factor = 0.5, term = 1;
  benchmark::DoNotOptimize(factor);
  benchmark::DoNotOptimize(term);
  for (auto _ : state) {
    Register sums[kChains];
    for (int chain = 0; chain < kChains; ++chain) sums[chain].setConstant(term * chain);
    for (int round = 0; round < kRounds; ++round) {
      for (Register& sum : sums) sum = sum * factor + term;
    }
    Scalar total = 0;
    for (const Register& sum : sums) total += sum.sum();
    benchmark::DoNotOptimize(total);
  }
  state.counters["FLOP"] = {2.0 * kChains * kRounds * int{Register::SizeAtCompileTime},
                            benchmark::Counter::kIsIterationInvariantRate};
}

BENCHMARK(peak<float>);
BENCHMARK(peak<double>);

}  // namespace
