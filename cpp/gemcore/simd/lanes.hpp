// Sixteen floats that move as one, and the matrix product over them.
#pragma once

#include <bit>
#include <vector>

#include "gemcore/simd/tiles.hpp"

namespace gemcore {

inline constexpr Index kLanes = 16;

// Unaligned, so that it can be laid over NumPy's memory.
using Lanes = Eigen::Array<float, kLanes, 1, Eigen::DontAlign>;
using LanesBuffer = std::vector<Lanes, Eigen::aligned_allocator<Lanes>>;

// The tile of sums that fits in this level's registers. It takes ten registers of sums or more to
// keep some cores' multipliers busy.
#if defined(EIGEN_VECTORIZE_AVX512)
inline constexpr int kTileRows = 4, kTileColumns = 4, kLoneColumnRows = 8;
#elif defined(EIGEN_VECTORIZE_AVX)
inline constexpr int kTileRows = 1, kTileColumns = 6, kLoneColumnRows = 4;
#else
inline constexpr int kTileRows = 1, kTileColumns = 2, kLoneColumnRows = 2;
#endif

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
// `left` holds Lanes; `right` holds Lanes or floats.
template <class Left, class Right, class Store>
[[gnu::flatten]] void lane_product(Index rows, Index columns, Index depth, const Left left,
                                   const Right right, const Store& store_anywhere) {
  // A vector store may alias anything, so only a local copy's captures stay in registers.
  const Store store = store_anywhere;
  const auto tile = [&](auto height, Index top, auto width, Index first) {
    sum_tile<Lanes, decltype(height)::value, decltype(width)::value>(
        depth, [&](int m, int n, Index k) { return left(top + m, k) * right(k, first + n); },
        [&](int m, int n, const Lanes& sum) { store(top + m, first + n, sum); });
  };
  if (columns == 1) {
    for_each_tile<kLoneColumnRows>(0, rows, [&](auto height, Index top) {
      tile(height, top, std::integral_constant<int, 1>(), 0);
    });
    return;
  }
  for_each_tile<kTileRows>(0, rows, [&](auto height, Index top) {
    const auto visit = [&](auto width, Index first) { tile(height, top, width, first); };
    // Halving six would leave columns alone, which waste most of a tile's time.
    const Index whole = columns - columns % kTileColumns;
    for (Index first = 0; first < whole; first += kTileColumns)
      visit(std::integral_constant<int, kTileColumns>(), first);
    for_each_tile<std::bit_floor(kTileColumns - 1u)>(whole, columns, visit);
  });
}

}  // namespace gemcore
