// Differential evolution's trial vector, shared by the islands and the adaptive engine.
#pragma once

#include <cstdint>

#include "gemcore/random.hpp"
#include "gemcore/types.hpp"

namespace gemcore {

// The points that one trial is made from. Each has `size` coordinates.
template <class Scalar>
struct Parents {
  const Scalar* current;
  const Scalar* best;
  const Scalar* first;
  const Scalar* second;
};

// DE/current-to-best/1 with binomial crossover. A coordinate that leaves the box lands halfway
// between its parent and the bound: clipping would pile the population up on the faces.
// If every array has `padding` more entries, the loop can end on a whole vector.
template <class Scalar>
inline void make_trial(const Parents<Scalar>& parents, Scalar scale, double crossover,
                       const Scalar* lower, const Scalar* upper, int size, Random& random,
                       Scalar* __restrict trial, int padding = 0) {
  const std::uint64_t bits = random.bits();
  const auto key = static_cast<std::uint32_t>(bits);
  const auto forced = static_cast<int>(((bits >> 32) * static_cast<std::uint64_t>(size)) >> 32);
  const auto threshold = static_cast<std::uint32_t>(crossover * 4294967295.0);
  for (int j = 0; j < size + padding; ++j) {
    const Scalar x = parents.current[j], low = lower[j], high = upper[j];
    Scalar v = x + scale * (parents.best[j] - x + parents.first[j] - parents.second[j]);
    v = v < low ? (x + low) / 2 : v;
    v = v > high ? (x + high) / 2 : v;
    const bool crossed =
        (random_at(key, static_cast<std::uint32_t>(j)) < threshold) | (j == forced);
    trial[j] = crossed ? v : x;
  }
}

}  // namespace gemcore
