// The exponential that Gaussian kernels spend their time in.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>
#include <numeric>
#include <type_traits>

#include "gemcore/simd/point_blocks.hpp"

namespace gemcore {

// Replaces each x <= 0 of a fixed-size array by e^x, to a relative 1e-14 in double and 2e-7 in
// single precision. Eigen's must divide and handle every special value, which makes it twice as
// slow.
template <class Array>
[[gnu::flatten]] void exponentiate(Array& array) {
  using Scalar = typename Array::Scalar;
  constexpr bool kDouble = std::is_same_v<Scalar, double>;
  using Bits = std::conditional_t<kDouble, std::uint64_t, std::uint32_t>;
  constexpr int kMantissa = std::numeric_limits<Scalar>::digits - 1, kDegree = kDouble ? 11 : 6;
  // Adding kRounder rounds to a whole number, which is left in the low bits.
  constexpr Scalar kRounder = 1.5 * (Bits{1} << kMantissa), kLeast = kDouble ? -200 : -40;
  constexpr double kFactorials[] = {1,   1,    2,     6,      24,      120,
                                    720, 5040, 40320, 362880, 3628800, 39916800};
  const auto taylor = [&](int power) { return static_cast<Scalar>(1 / kFactorials[power]); };
  constexpr int kAtOnce =
      std::gcd<int, int>(Array::SizeAtCompileTime, sizeof(PerPoint) / sizeof(Scalar));
  using Run = Eigen::Array<Scalar, kAtOnce, 1>;
  for (Scalar* x = array.data(); x < array.data() + array.size(); x += kAtOnce) {
    Run rest = Run::Map(x).max(kLeast);
    const Run rounded = rest * std::numbers::log2e_v<Scalar> + kRounder;
    rest -= (rounded - kRounder) * std::numbers::ln2_v<Scalar>;
    Run series = Run::Constant(taylor(kDegree));
    unrolled<kDegree>([&](int step) { series = series * rest + taylor(kDegree - 1 - step); });
    Run power_of_two;
#pragma omp simd
    for (int i = 0; i < kAtOnce; ++i) {
      const Bits exponent = std::bit_cast<Bits>(rounded[i]) << kMantissa;
      power_of_two[i] = std::bit_cast<Scalar>(exponent + std::bit_cast<Bits>(Scalar{1}));
    }
    Run::Map(x) = series * power_of_two;
  }
}

}  // namespace gemcore
