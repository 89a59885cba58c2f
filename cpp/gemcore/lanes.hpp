// Sixteen floats that move as one, and the matrix product over them.
#pragma once

#include <vector>

#include "gemcore/types.hpp"

namespace gemcore {

inline constexpr Index kLanes = 16;

// Unaligned, so that it can be laid over NumPy's memory.
using Lanes = Eigen::Array<float, kLanes, 1, Eigen::DontAlign>;
using LanesBuffer = std::vector<Lanes, Eigen::aligned_allocator<Lanes>>;

// The tile of sums that fits in this level's registers.
#if defined(EIGEN_VECTORIZE_AVX512)
inline constexpr int kTileRows = 4, kTileColumns = 4;
#elif defined(EIGEN_VECTORIZE_AVX)
inline constexpr int kTileRows = 2, kTileColumns = 2;
#else
inline constexpr int kTileRows = 1, kTileColumns = 2;
#endif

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

// A matrix in someone else's memory, which may be read transposed.
template <class Value, bool Transposed = false>
struct Strided {
  Value* data;
  Index stride;

  Value& operator()(Index row, Index column) const {
    return Transposed ? data[column * stride + row] : data[row * stride + column];
  }
  Strided<Value, !Transposed> transposed() const { return {data, stride}; }
};

// Calls store(m, n, sum over k of left(m, k) * right(k, n)) for each m < rows and n < columns.
// `left` holds Lanes; `right` holds Lanes or floats. Requires depth > 0.
template <class Left, class Right, class Store>
[[gnu::flatten]] void lane_product(Index rows, Index columns, Index depth, const Left left,
                                   const Right right, const Store& store_anywhere) {
  // A vector store may alias anything, so only a local copy's captures stay in registers.
  const Store store = store_anywhere;
  for_each_tile<kTileRows>(0, rows, [&](auto height, Index top) {
    for_each_tile<kTileColumns>(0, columns, [&](auto width, Index first) {
      constexpr int kHeight = decltype(height)::value, kWidth = decltype(width)::value;
      Lanes sums[kHeight][kWidth];
      const auto each = [&](const auto& visit) {
        unrolled<kHeight>([&](int m) {
          unrolled<kWidth>([&](int n) { visit(top + m, first + n, sums[m][n]); });
        });
      };
      each([&](Index m, Index n, Lanes& sum) { sum = left(m, 0) * right(0, n); });
      for (Index k = 1; k < depth; ++k) {
        each([&](Index m, Index n, Lanes& sum) { sum += left(m, k) * right(k, n); });
      }
      each(store);
    });
  });
}

}  // namespace gemcore
