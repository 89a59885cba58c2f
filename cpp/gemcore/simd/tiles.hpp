// Sums of products, a register tile at a time. Eigen's own products pack their operands first,
// which at the sizes here takes about as long as the arithmetic.
#pragma once

#include <type_traits>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// Calls visit(size, start) on runs of Size, then of half that, and so on, that cover [start, end).
// `size` is a compile-time constant.
template <int Size, class Visit>
void for_each_tile(Index start, Index end, const Visit& visit) {
  for (; start + Size <= end; start += Size) visit(std::integral_constant<int, Size>(), start);
  if constexpr (Size > 1) for_each_tile<Size / 2>(start, end, visit);
}

// Calls visit(0) ... visit(Count - 1), unrolled, so that arrays indexed by it stay in registers.
template <int Count, class Visit>
void unrolled(const Visit& visit) {
  if constexpr (Count > 1) unrolled<Count - 1>(visit);
  visit(Count - 1);
}

// Calls store(m, n, sum over k < depth of term(m, n, k)) for each m < Height and n < Width.
template <class Sum, int Height, int Width, class Term, class Store>
void sum_tile(Index depth, const Term& term, const Store& store) {
  Sum sums[Height][Width];
  const auto each = [&](const auto& visit) {
    unrolled<Height>([&](int m) { unrolled<Width>([&](int n) { visit(m, n, sums[m][n]); }); });
  };
  each([](int, int, Sum& sum) { sum.setZero(); });
  for (Index k = 0; k < depth; ++k) each([&](int m, int n, Sum& sum) { sum += term(m, n, k); });
  each(store);
}

}  // namespace gemcore
