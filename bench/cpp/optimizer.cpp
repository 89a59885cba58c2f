// The optimiser's kernels. Arguments: rows, then columns.
#include <benchmark/benchmark.h>

#include <cmath>

#include "gemcore/envelope/bowls.hpp"
#include "gemcore/gp/gaussian_process.hpp"
#include "gemcore/linalg/cholesky.hpp"
#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/rbf/kmeans.hpp"
#include "gemcore/rbf/meta.hpp"
#include "gemcore/rbf/rbf.hpp"
#include "gemcore/search/islands.hpp"

namespace gemcore {
namespace {

struct Problem {
  explicit Problem(const benchmark::State& state) : x(state.range(0), state.range(1)) {
    for (double& value : x.reshaped()) value = random.normal();
    y = (x.array().square() + x.array().sin()).rowwise().sum();
    network = solve_network(x, y, x.topRows(static_cast<Index>(std::sqrt(x.rows()))), 0.01);
  }

  MeanFunction function(Index centres) const {
    return fit_meta_network({x, y}, {}, {}, {centres, 0.01, 1e-4, 1e-4, true}, 0).function;
  }

  Random random{0};
  Matrix x;
  Vector y;
  RbfNetwork network;
};

void sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Args({200, 10})->Args({400, 10})->Args({400, 100})->Unit(benchmark::kMicrosecond);
}

template <class Kernel>
void add(const char* name, Kernel kernel) {
  benchmark::RegisterBenchmark(name, [kernel](benchmark::State& state) {
    Problem problem(state);
    for (auto _ : state) benchmark::DoNotOptimize(kernel(problem));
  })->Apply(sizes);
}

[[maybe_unused]] const bool kRegistered = [] {
  add("activations",
      [](Problem& p) { return activations(p.x, p.network.centres, p.network.sharpness); });
  add("kmeans",
      [](Problem& p) { return kmeans(p.x, p.network.centres.rows(), Matrix(), 8, p.random); });
  add("widths", [](Problem& p) { return neighbour_sharpness(p.network.centres, 3, 3); });
  add("ridge", [](Problem& p) { return ridge_solve(p.network.activations, p.y, 0.01); });
  add("pseudo_inverse", [](Problem& p) { return pseudo_inverse_solve(p.x, p.y); });
  add("centre_gradient", [](Problem& p) { return centre_gradient(p.network, p.x, p.y); });
  add("fit_network", [](Problem& p) { return p.function(p.network.centres.rows()); });
  add("fit_bowls",
      [](Problem& p) { return fit_bowls(p.x, p.y, Vector::Ones(p.x.cols()), {}, 8, 0); });
  add("fit_gaussian_process", [](Problem& p) {
    const Vector age = Vector::LinSpaced(p.y.size(), 0, p.y.size() - 1), zero = 0 * age,
                 one = Vector::Ones(p.y.size());
    return fit_gaussian_process({p.x, p.y, p.y, age, zero, zero, one}, {}, 1, false, 1);
  });
  return true;
}();

// As many centres as rows. A pair costs three operations per column, and 30 for the exponential
// and the sum, or 20 in single precision.
template <bool kSinglePrecision>
void rbf_surface(benchmark::State& state) {
  const Problem problem(state);
  MeanFunction function = problem.function(problem.x.rows());
  if (kSinglePrecision) function.rounded_centres = function.centres.cast<float>();
  const Matrix points = problem.x.topRows(192);
  for (auto _ : state) benchmark::DoNotOptimize(function.evaluate(points));
  state.counters["FLOP"] = {
      (3.0 * points.cols() + (kSinglePrecision ? 20 : 30)) * points.rows() * problem.x.rows(),
      benchmark::Counter::kIsIterationInvariantRate};
}
BENCHMARK(rbf_surface<false>)->Name("rbf_surface/double")->Apply(sizes);
BENCHMARK(rbf_surface<true>)->Name("rbf_surface/single")->Apply(sizes);

template <bool kRounded>
void cholesky_inverse(benchmark::State& state) {
  const Problem problem(state);
  const Index n = problem.x.rows();
  const Matrix covariance =
      activations(problem.x, problem.x, Vector::Ones(n)) + Matrix::Identity(n, n);
  for (auto _ : state) {
    Matrix factor = covariance;
    factorise(factor);
    benchmark::DoNotOptimize(invert_factored(factor, 1, kRounded));
  }
  state.counters["FLOP"] = {1.0 * n * n * n, benchmark::Counter::kIsIterationInvariantRate};
}
BENCHMARK(cholesky_inverse<false>)->Name("cholesky_inverse/double")->Args({320, 100});
BENCHMARK(cholesky_inverse<true>)->Name("cholesky_inverse/single")->Args({320, 100});

void island_search(benchmark::State& state) {
  const Problem problem(state);
  Goal goal;
  goal.objective = {{problem.function(problem.network.centres.rows())}, Vector::Ones(1)};
  const Vector upper = Vector::Constant(problem.x.cols(), 3);
  const std::vector<Goal> goals(5, goal);
  const std::vector<FirstPopulation> populations(5, {60, problem.x.topRows(60), {}});
  for (auto _ : state) {
    benchmark::DoNotOptimize(
        search_islands(goals, populations, {-upper, upper, {}, {}}, {50, 10, 0.5, 0.9}, 0, 1));
  }
}
BENCHMARK(island_search)->Apply(sizes);

}  // namespace
}  // namespace gemcore
