// Order statistics.
#pragma once

#include <algorithm>
#include <span>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// The value that sorting would put at `rank`; no value before it is then larger, and none after it
// smaller. std::nth_element branches on every comparison, which makes it three times as slow.
inline double select_nth(std::span<double> values, Index rank) {
  double *first = values.data(), *last = first + values.size(), *const wanted = first + rank;
  const auto move_forward = [&](double* split, auto belongs) {
    for (double* at = split; at < last; ++at) {
      const double value = *at;
      *at = *split;
      *split = value;
      split += belongs(value);
    }
    return split;
  };
  // The limit on rounds leaves awkward orders to the library, which is never quadratic.
  for (int round = 0; round < 24 && last - first > 4; ++round) {
    const double a = *first, b = first[(last - first) / 2], c = last[-1];
    const double pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
    double* split = move_forward(first, [=](double value) { return value < pivot; });
    if (split == first) {
      split = move_forward(first, [=](double value) { return value <= pivot; });
      if (wanted < split) return pivot;
    }
    (wanted < split ? last : first) = split;
  }
  std::nth_element(first, wanted, last);
  return *wanted;
}

}  // namespace gemcore
