#include <benchmark/benchmark.h>

#include "gemcore/search/evolution.hpp"
#include "gemcore/search/goa.hpp"

namespace gemcore {
namespace {

// Arguments: agents, dimension. Items are pairs of agents.
void SocialForces(benchmark::State& state) {
  const Matrix positions = Matrix::Random(state.range(0), state.range(1)).cwiseAbs();
  for (auto _ : state) benchmark::DoNotOptimize(social_forces(positions, {0.5, 1.5}, 1));
  state.SetItemsProcessed(state.iterations() * positions.rows() * positions.rows());
}
BENCHMARK(SocialForces)->Args({30, 2})->Args({30, 30})->Args({1000, 10});

// Arguments: population, dimension. Items are trial vectors.
void Evolve(benchmark::State& state) {
  const Index size = state.range(0), dimension = state.range(1);
  Matrix bounds = Matrix::Ones(2, dimension);
  bounds.row(0) *= -1;
  Matrix population = Matrix::Random(size, dimension), archive = population, trials = population;
  Matrix controls = Matrix::Constant(size, 2, 0.5), memory = Matrix::Constant(4, 2, 0.5);
  const Matrix scores = Matrix::Random(64, size);
  Vector values(size);
  Evolution evolution{bounds, population, values, archive, trials, controls, memory};
  std::uint64_t number = 0;
  for (auto _ : state) {
    values = scores.row(number++ % 64);  // so that half of the trials go on winning
    const Generation generation{true, 1, false, size, 0, number};
    benchmark::DoNotOptimize(evolve(evolution, scores.row(number % 64).transpose(), generation));
  }
  state.SetItemsProcessed(state.iterations() * size);
}
BENCHMARK(Evolve)->Args({30, 2})->Args({100, 10})->Args({500, 30})->Args({500, 100});

}  // namespace
}  // namespace gemcore
