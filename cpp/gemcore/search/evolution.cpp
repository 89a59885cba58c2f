#include "gemcore/search/evolution.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "gemcore/runtime/random.hpp"
#include "gemcore/search/de.hpp"

namespace gemcore {
namespace {

constexpr double kPlainScale = 0.7, kPlainCrossover = 0.9;
constexpr double kControlSpread = 0.1;
constexpr double kLeaderShare = 0.25;

bool ranks_before(double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

// Successes count equally, so that only the order of the values matters and not their units.
void select(Evolution& state, const VectorView& trial_values, Index survivors, Random& random) {
  Eigen::Array2d sums = Eigen::Array2d::Zero(), squares = Eigen::Array2d::Zero();
  for (Index i = 0; i < trial_values.size(); ++i) {
    if (ranks_before(state.values[i], trial_values[i])) continue;
    if (trial_values[i] < state.values[i]) {
      const Eigen::Array2d controls(state.controls(i, 0), state.controls(i, 1));
      sums += controls;
      squares += controls.square();
      state.archive.row(random.below(survivors)) = state.population.row(i);
    }
    state.population.row(i) = state.trials.row(i);
    state.values[i] = trial_values[i];
  }
  if (sums[0] == 0) return;
  for (Index slot = state.memory.rows() - 1; slot > 0; --slot) {
    state.memory.row(slot) = state.memory.row(slot - 1);
  }
  // Lehmer means lean to large values, against selection's taste for timid steps.
  state.memory.row(0).head<2>() = (squares / sums.max(1e-300)).transpose();
}

// Overwrites the island's trials, which serve as scratch space.
void sort_island(Evolution& state, Index begin, Index size) {
  struct Entry {
    double value;
    Index row;
  };
  std::vector<Entry> order(size);
  for (Index i = 0; i < size; ++i) order[i] = {state.values[begin + i], begin + i};
  std::stable_sort(order.begin(), order.end(),
                   [](const Entry& a, const Entry& b) { return ranks_before(a.value, b.value); });
  state.trials.middleRows(begin, size) = state.population.middleRows(begin, size);
  for (Index i = 0; i < size; ++i) {
    state.population.row(begin + i) = state.trials.row(order[i].row);
    state.values[begin + i] = order[i].value;
  }
}

// Round a ring, each island's best replaces the worst of the next.
void migrate(Evolution& state, Index islands, Index size) {
  for (Index island = 0; island < islands; ++island) {
    const Index best = island * size, worst = (island + 1) % islands * size + size - 1;
    state.population.row(worst) = state.population.row(best);
    state.values[worst] = state.values[best];
  }
}

// A standard Cauchy variate is the slope of a random point of a half disc; this is faster than tan.
double cauchy(Random& random) {
  for (;;) {
    const double x = 1 - random.uniform(), y = 2 * random.uniform() - 1;
    if (x * x + y * y <= 1) return y / x;
  }
}

// Three uniforms sum to a bell of variance 1, which is all that a crossover rate needs.
double bell(Random& random) {
  return 2 * (random.uniform() + random.uniform() + random.uniform()) - 3;
}

void draw_controls(Evolution& state, Index i, Random& random) {
  const auto means = state.memory.row(random.below(state.memory.rows()));
  const double centre = means[0] > 0 ? means[0] : 0;  // or a damaged memory could loop for ever
  double scale = 0;
  while (scale <= 0) scale = centre + kControlSpread * cauchy(random);
  state.controls(i, 0) = std::min(scale, 1.0);
  state.controls(i, 1) = std::min(1.0, std::max(0.0, means[1] + kControlSpread * bell(random)));
}

void propose(Evolution& state, Index begin, Index size, bool adaptive, Random& random) {
  const Index leaders = std::max<Index>(2, std::lround(kLeaderShare * static_cast<double>(size)));
  const auto member = [&](Index rank) { return &state.population(begin + rank, 0); };
  for (Index rank = 0; rank < size; ++rank) {
    const Index i = begin + rank;
    Index first = rank, second = rank;
    while (first == rank) {
      first = random.below(size);
      if (adaptive) first = std::min(first, random.below(size));  // differences point downhill
    }
    while (second == rank || second == first) second = random.below(size);
    Parents<double> parents{member(rank), member(0), member(first), member(second)};
    if (adaptive) {
      draw_controls(state, i, random);
      parents.best = member(random.below(leaders));
      if (random.below(2) == 0) parents.second = &state.archive(begin + second, 0);
    } else {
      state.controls.row(i) << kPlainScale, kPlainCrossover;
    }
    make_trial(parents, state.controls(i, 0), state.controls(i, 1), state.bounds.row(0).data(),
               state.bounds.row(1).data(), static_cast<int>(state.bounds.cols()), random,
               &state.trials(i, 0));
  }
}

}  // namespace

bool evolve(Evolution& state, const VectorView& trial_values, const Generation& generation) {
  Random random(generation.seed, generation.number);
  const Index islands = generation.islands, size = trial_values.size() / islands;
  const auto sort_islands = [&] {
    for (Index island = 0; island < islands; ++island) sort_island(state, island * size, size);
  };
  select(state, trial_values, generation.survivors, random);
  sort_islands();
  if (generation.migrate) {
    migrate(state, islands, size);
    sort_islands();
  }
  const auto values = state.values.head(generation.survivors).array();
  if ((values == values[0]).all()) return false;
  const Index kept = generation.survivors / islands;
  for (Index island = 0; island < islands; ++island) {
    propose(state, island * size, kept, generation.adaptive, random);
  }
  return true;
}

}  // namespace gemcore
