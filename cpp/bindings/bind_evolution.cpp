#include "bindings/bindings.hpp"
#include "gemcore/search/evolution.hpp"

namespace gemcore {
namespace {

void check(const Evolution& state, Index evaluated, const Generation& generation) {
  const Index rows = state.population.rows(), dimension = state.population.cols();
  const auto has_shape = [](const auto& matrix, Index height, Index width) {
    return matrix.rows() == height && matrix.cols() == width;
  };
  require(dimension > 0 && has_shape(state.bounds, 2, dimension) && state.values.size() == rows &&
              has_shape(state.archive, rows, dimension) &&
              has_shape(state.trials, rows, dimension) && has_shape(state.controls, rows, 2) &&
              state.memory.rows() > 0 && state.memory.cols() == 2,
          "the arrays of an evolution must have matching shapes");
  const Index islands = generation.islands, survivors = generation.survivors;
  require(islands > 0 && survivors / islands >= 4 && survivors <= evaluated && evaluated <= rows,
          "each island needs at least 4 survivors, all of them evaluated");
  require(islands == 1 || (survivors == evaluated && survivors % islands == 0),
          "islands must have one size, and keep it");
}

}  // namespace

void bind_evolution(py::module_& module) {
  module.def(
      "evolve",
      [](const MatrixView& bounds, MatrixRef population, VectorRef values, MatrixRef archive,
         MatrixRef trials, MatrixRef controls, MatrixRef memory, const VectorView& trial_values,
         bool adaptive, Index islands, bool migrate, Index survivors, std::uint64_t seed,
         std::uint64_t number) {
        Evolution state{bounds, population, values, archive, trials, controls, memory};
        const Generation generation{adaptive, islands, migrate, survivors, seed, number};
        check(state, trial_values.size(), generation);
        return evolve(state, trial_values, generation);
      },
      "bounds"_a, "population"_a, "values"_a, "archive"_a, "trials"_a, "controls"_a, "memory"_a,
      "trial_values"_a, "adaptive"_a, "islands"_a, "migrate"_a, "survivors"_a, "seed"_a, "number"_a,
      WithoutGil());
}

}  // namespace gemcore
