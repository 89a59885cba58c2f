// One register of 16-bit integers, which Eigen does not vectorise. Sums wrap round.
#pragma once

#include <cstdint>
#include <cstring>

namespace gemcore {

#if defined(__AVX512BW__)
inline constexpr int kShorts = 32;
#else
inline constexpr int kShorts = 16;
#endif

// Loops over an array would do everywhere, but compilers then keep sums in memory.
#if defined(__GNUC__) && defined(__AVX2__)
using Shorts [[gnu::vector_size(2 * kShorts)]] = std::int16_t;

// Applies `operation`, which is written as if for single values.
template <class Operation, class... Operands>
Shorts each_short(const Operation& operation, const Operands&... operands) {
  return operation(operands...);
}

inline Shorts all_shorts(std::int16_t value) { return Shorts{} + value; }
#else
struct Shorts {
  std::int16_t values[kShorts];
};

template <class Operation, class... Operands>
Shorts each_short(const Operation& operation, const Operands&... operands) {
  Shorts found;
  for (int i = 0; i < kShorts; ++i) {
    found.values[i] = static_cast<std::int16_t>(operation(operands.values[i]...));
  }
  return found;
}

inline Shorts all_shorts(std::int16_t value) {
  return each_short([=] { return value; });
}
#endif

inline Shorts load_shorts(const std::int16_t* values) {
  Shorts loaded;
  std::memcpy(&loaded, values, sizeof loaded);
  return loaded;
}

inline void store_shorts(const Shorts& shorts, std::int16_t* values) {
  std::memcpy(values, &shorts, sizeof shorts);
}

inline Shorts lesser(const Shorts& first, const Shorts& second) {
  return each_short([](auto a, auto b) { return a < b ? a : b; }, first, second);
}

}  // namespace gemcore
