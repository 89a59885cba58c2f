// One generation of differential evolution, for objectives that the caller evaluates.
#pragma once

#include <cstdint>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// All but `bounds` and `memory` have a row for each individual; the first rows are those alive.
struct Evolution {
  MatrixView bounds;     // two rows: lower and upper
  MatrixRef population;  // islands of equal size, one after another, each sorted best first
  VectorRef values;      // NaN ranks worst
  MatrixRef archive;     // parents that were beaten
  MatrixRef trials;      // the points being evaluated
  MatrixRef controls;    // the scale and crossover rate that made each trial
  MatrixRef memory;      // the means of recent successful controls, newest first
};

struct Generation {
  bool adaptive;  // success-history adaptation, or plain DE/current-to-best/1
  Index islands;
  bool migrate;
  Index survivors;  // at least 4 an island; fewer than the trials only if there is one island
  std::uint64_t seed;
  std::uint64_t number;
};

// Lets each trial replace a parent that is no better, then writes the next trials. Returns false,
// and writes none, if all survivors have one value and so can make no more progress.
bool evolve(Evolution& state, const VectorView& trial_values, const Generation& generation);

}  // namespace gemcore
