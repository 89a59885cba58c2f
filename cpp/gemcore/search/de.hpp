// Differential evolution's trial vector, shared by the islands and the adaptive engine.
#pragma once

#include <cstdint>

#include "gemcore/runtime/random.hpp"
#include "gemcore/runtime/types.hpp"

namespace gemcore {

// The points that one trial is made from. Each has `size` coordinates.
template <class Scalar>
struct Parents {
  const Scalar* current;
  const Scalar* best;
  const Scalar* first;
  const Scalar* second;
};

// One coordinate of DE/current-to-best/1. If it leaves the box, it lands halfway between its parent
// and the bound: clipping would pile the population up on the faces.
template <class Scalar>
inline Scalar mutant(Scalar x, Scalar best, Scalar first, Scalar second, Scalar scale, Scalar low,
                     Scalar high) {
  Scalar v = x + scale * (best - x + first - second);
  v = v < low ? (x + low) / 2 : v;
  return v > high ? (x + high) / 2 : v;
}

// The mutant, with binomial crossover.
template <class Scalar>
inline void make_trial(const Parents<Scalar>& parents, Scalar scale, double crossover,
                       const Scalar* lower, const Scalar* upper, int size, Random& random,
                       Scalar* __restrict trial) {
  const std::uint64_t bits = random.bits();
  const auto key = static_cast<std::uint32_t>(bits);
  const auto forced = static_cast<int>(((bits >> 32) * static_cast<std::uint64_t>(size)) >> 32);
  const auto threshold = static_cast<std::uint32_t>(crossover * 4294967295.0);
  for (int j = 0; j < size; ++j) {
    const Scalar x = parents.current[j];
    const Scalar v =
        mutant(x, parents.best[j], parents.first[j], parents.second[j], scale, lower[j], upper[j]);
    const bool crossed =
        (random_at(key, static_cast<std::uint32_t>(j)) < threshold) | (j == forced);
    trial[j] = crossed ? v : x;
  }
}

}  // namespace gemcore
