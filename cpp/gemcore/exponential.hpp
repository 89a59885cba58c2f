// The exponential that Gaussian kernels spend their time in.
#pragma once

#include <bit>
#include <cstdint>

#include "gemcore/types.hpp"

namespace gemcore {

// e^x for x <= 0, to a relative 1e-14. Eigen's must divide and handle every special value, which
// makes it twice as slow.
template <int kSize>
EIGEN_ALWAYS_INLINE Eigen::Array<double, kSize, 1> exp_nonpositive(
    const Eigen::Array<double, kSize, 1>& x) {
  // Adding this rounds to a whole number, which is left in the low bits.
  constexpr double kRounder = 0x1.8p52, kLog2E = 1.4426950408889634, kLn2 = 0.6931471805599453;
  constexpr double kTaylor[] = {1. / 3628800, 1. / 362880, 1. / 40320, 1. / 5040,
                                1. / 720,     1. / 120,    1. / 24,    1. / 6,
                                1. / 2,       1,           1};
  Eigen::Array<double, kSize, 1> result;
  for (int i = 0; i < kSize; ++i) {
    const double bounded = x[i] > -200 ? x[i] : -200;
    const double rounded = bounded * kLog2E + kRounder;
    const double rest = bounded - (rounded - kRounder) * kLn2;
    double series = 1. / 39916800;
    for (const double coefficient : kTaylor) series = series * rest + coefficient;
    result[i] = std::bit_cast<double>(std::bit_cast<std::uint64_t>(series) +
                                      (std::bit_cast<std::uint64_t>(rounded) << 52));
  }
  return result;
}

}  // namespace gemcore
