// Points in blocks, one per SIMD lane, and their sums against the rows of a matrix.
#pragma once

#include <algorithm>
#include <vector>

#include "gemcore/simd/tiles.hpp"

namespace gemcore {

inline constexpr int kRegisterBytes = std::max(16, EIGEN_MAX_STATIC_ALIGN_BYTES);

// Four vector registers' worth, which hides the latency of a chain of multiply-adds.
inline constexpr Index kBlockPoints = 4 * kRegisterBytes / sizeof(double);

using PerPoint = Eigen::Array<double, kBlockPoints, 1>;
using PointBlock = Eigen::Array<double, kBlockPoints, Eigen::Dynamic>;

inline Index block_count(Index points) { return (points + kBlockPoints - 1) / kBlockPoints; }

inline Index padded(Index points) { return block_count(points) * kBlockPoints; }

// Fills `block` with the rows from `first` on. Spare lanes repeat the last row.
void load_block(const MatrixView& points, Index first, PointBlock& block);

// The reverse, for as many rows as there are.
void store_block(const PointBlock& block, Index first, MatrixRef points);

// A lane for each entry of a matrix's row from column `first` on; zeros past its end.
inline PerPoint read_lanes(const Matrix& a, Index row, Index first) {
  if (first + kBlockPoints <= a.cols()) return PerPoint::Map(&a.coeffRef(row, first));
  PerPoint lanes = PerPoint::Zero();
  std::copy_n(&a.coeffRef(row, first), a.cols() - first, lanes.data());
  return lanes;
}

template <class Column>
void write_lanes(const Column& lanes, Matrix& a, Index row, Index first) {
  if (first + kBlockPoints <= a.cols()) {
    PerPoint::Map(&a(row, first)) = lanes;
  } else {
    std::copy_n(lanes.data(), a.cols() - first, &a(row, first));
  }
}

// Calls visit(block, first_row, count) on all rows in turn.
template <class Visit>
void for_each_block(const MatrixView& points, Visit visit) {
  PointBlock block(kBlockPoints, points.cols());
  for (Index first = 0; first < points.rows(); first += kBlockPoints) {
    load_block(points, first, block);
    visit(block, first, std::min(kBlockPoints, points.rows() - first));
  }
}

// Any number of points.
struct PointBlocks {
  explicit PointBlocks(const MatrixView& points);
  Matrix rows() const;

  Index count;
  std::vector<PointBlock> blocks;
};

// The terms of a sum over coordinates.
inline constexpr auto kProduct = [](const auto& lanes, auto value) { return lanes * value; };
// By direct differences: the matrix-product form loses the small distances of offset data.
inline constexpr auto kSquaredGap = [](const auto& lanes, auto value) {
  return (lanes - value).square();
};

template <class Block>
using ColumnOf = Eigen::Array<typename Block::Scalar, Block::RowsAtCompileTime, 1>;

// How many sums of this type are kept in registers at once.
template <class Sum>
inline constexpr int kSumsPerTile =
    std::clamp<int>((kRegisterBytes == 64 ? 16 : 8) * kRegisterBytes / sizeof(Sum), 1, 4);

// Calls visit(r, sum over k of term(block.col(k), rows(r, k))) for `Count` rows from `first`.
template <int Count, class Block, class Rows, class Term, class Visit>
void sums_with_tile(const Block& block, const Rows& rows, Index first, Term term,
                    const Visit& visit) {
  using Sum = ColumnOf<Block>;
  sum_tile<Sum, Count, 1>(
      block.cols(), [&](int r, int, Index k) { return term(block.col(k), rows(first + r, k)); },
      [&](int r, int, const Sum& sum) { visit(first + r, sum); });
}

// The same for every row, in order.
template <class Block, class Rows, class Term, class Visit>
[[gnu::flatten]] void sums_with_rows(const Block& block, const Rows& rows, Term term,
                                     const Visit& visit) {
  for_each_tile<kSumsPerTile<ColumnOf<Block>>>(0, rows.rows(), [&](auto size, Index first) {
    sums_with_tile<decltype(size)::value>(block, rows, first, term, visit);
  });
}

}  // namespace gemcore
