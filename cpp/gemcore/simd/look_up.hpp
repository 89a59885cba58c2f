// Sixteen values out of a table of thirty-two, which registers can hold. No compiler finds this.
#pragma once

#include <cstdint>

#include "gemcore/simd/lanes.hpp"

namespace gemcore {

inline constexpr Index kTableSize = 32;

inline Lanes look_up(const float* table, const std::int32_t* places) {
  Lanes found;
#if defined(EIGEN_VECTORIZE_AVX512)
  _mm512_storeu_ps(found.data(),
                   _mm512_permutex2var_ps(_mm512_loadu_ps(table), _mm512_loadu_si512(places),
                                          _mm512_loadu_ps(table + kLanes)));
#elif defined(EIGEN_VECTORIZE_AVX2)
  unrolled<2>([&](int half) {
    const __m256i at = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(places + 8 * half));
    const auto part = [&](int k) {
      return _mm256_permutevar8x32_ps(_mm256_loadu_ps(table + 8 * k), at);
    };
    // A blend reads the sign bit.
    const __m256 eights = _mm256_castsi256_ps(_mm256_slli_epi32(at, 28));
    const __m256 sixteens = _mm256_castsi256_ps(_mm256_slli_epi32(at, 27));
    _mm256_storeu_ps(found.data() + 8 * half,
                     _mm256_blendv_ps(_mm256_blendv_ps(part(0), part(1), eights),
                                      _mm256_blendv_ps(part(2), part(3), eights), sixteens));
  });
#else
  for (Index i = 0; i < kLanes; ++i) found[i] = table[places[i]];
#endif
  return found;
}

}  // namespace gemcore
