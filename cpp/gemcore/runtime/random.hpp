// Random numbers that are the same on every platform, unlike those of <random>'s distributions.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// SplitMix64. Give each parallel task its own `stream`, so that thread counts change nothing.
class Random {
 public:
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(mix(mix(seed) + stream)) {}

  std::uint64_t bits() { return mix(state_ += 0x9e3779b97f4a7c15); }

  // In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  // In [0, count). Requires count < 2^32.
  Index below(Index count) {
    return static_cast<Index>(((bits() >> 32) * static_cast<std::uint64_t>(count)) >> 32);
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t state_;
};

// The `position`-th 32-bit number of the sequence `key`. It has no state, so loops over it
// vectorise.
inline std::uint32_t random_at(std::uint32_t key, std::uint32_t position) {
  std::uint32_t z = key + position * 0x9e3779b9u;
  z = (z ^ (z >> 16)) * 0x85ebca6bu;
  z = (z ^ (z >> 13)) * 0xc2b2ae35u;
  return z ^ (z >> 16);
}

}  // namespace gemcore
