#include "gemcore/linalg/cholesky.hpp"

#include <cmath>

#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

constexpr Index kLoneRows = 2;
// Four registers of sums for each. A long block outgrows the nearest cache, so the more the better.
constexpr int kRowsPerTile = kRegisterBytes == 64 ? 4 : 3;

// Solves with the lower triangle or, backwards, with the upper one.
template <bool kBackwards, class Scalar, int Lanes>
[[gnu::flatten]] void substitute(const Eigen::Ref<const MatrixOf<std::decay_t<Scalar>>>& factor,
                                 Eigen::Array<Scalar, Lanes, Eigen::Dynamic>& block) {
  using Column = Eigen::Array<Scalar, Lanes, 1>;
  const Index n = factor.rows();
  for_each_tile<kRowsPerTile>(0, n, [&](auto size, Index done) {
    constexpr int kSize = decltype(size)::value;
    const Index first = kBackwards ? n - done - kSize : done, known = kBackwards ? n - done : 0;
    sums_with_tile<kSize>(block.middleCols(known, done), factor.middleCols(known, done), first,
                          kProduct, [&](Index j, const Column& sum) { block.col(j) -= sum; });
    const auto at = [&](int step) { return first + (kBackwards ? kSize - 1 - step : step); };
    unrolled<kSize>([&](int step) {
      const Index j = at(step);
      Column rest = block.col(j);
      for (int k = 0; k < step; ++k) rest -= factor(j, at(k)) * block.col(at(k));
      block.col(j) = rest * (1 / factor(j, j));
    });
  });
}

// For one right-hand side, which would leave nearly all the lanes of a block idle.
template <bool kBackwards>
void substitute_one(const MatrixView& factor, VectorRef b) {
  const Index n = factor.rows();
  for (Index done = 0; done < n; ++done) {
    const Index j = kBackwards ? n - 1 - done : done, known = kBackwards ? j + 1 : 0;
    b[j] -= factor.row(j).segment(known, done).dot(b.segment(known, done));
    b[j] *= 1 / factor(j, j);
  }
}

template <bool kBothWays>
void solve_rows(const MatrixView& factor, MatrixRef rows) {
  const Index spare = rows.rows() % kBlockPoints;
  const Index blocked = rows.rows() - (spare <= kLoneRows ? spare : 0);
  for_each_block(rows.topRows(blocked), [&](PointBlock& block, Index first, Index) {
    substitute<false>(factor, block);
    if (kBothWays) substitute<true>(factor, block);
    store_block(block, first, rows);
  });
  for (Index i = blocked; i < rows.rows(); ++i) {
    substitute_one<false>(factor, rows.row(i).transpose());
    if (kBothWays) substitute_one<true>(factor, rows.row(i).transpose());
  }
}

// The inverse's entries from (i, i) on depend only on the factor's, which saves two thirds.
template <class Scalar>
Matrix inverted(const MatrixOf<Scalar>& factor, int threads) {
  constexpr int kLanes = sizeof(PerPoint) / sizeof(Scalar);
  using Block = Eigen::Array<Scalar, kLanes, Eigen::Dynamic>;
  const Index n = factor.rows();
  Matrix inverse(n, n);
  const double seconds = (sizeof(Scalar) == 8 ? 1e-11 : 7e-12) * static_cast<double>(n * n);
  parallel_ranges(n, kLanes, seconds, threads, [&](Index start, Index count) {
    Block solved = Block::Zero(kLanes, n - start);
    solved.matrix().diagonal().setOnes();
    substitute<false>(factor.bottomRightCorner(n - start, n - start), solved);
    substitute<true>(factor.bottomRightCorner(n - start, n - start), solved);
    for (Index lane = 0; lane < count; lane += kBlockPoints) {
      const Index first = start + lane, rest = n - first;
      PointBlock block(kBlockPoints, rest);
      for (Index j = 0; j < rest; ++j)
        std::copy_n(&solved(lane, lane + j), kBlockPoints, &block(0, j));
      store_block(block, first, inverse.rightCols(rest));
      for (Index j = kBlockPoints; j < rest; ++j)
        write_lanes(block.col(j), inverse, first + j, first);
    }
  });
  return inverse;
}

}  // namespace

bool factorise(Matrix& a) {
  const Index n = a.rows();
  PointBlock block(kBlockPoints, n);
  for (Index first = 0; first < n; first += kBlockPoints) {
    check_interrupt();
    const Index end = std::min(first + kBlockPoints, n);
    for (Index j = 0; j < end; ++j) block.col(j) = read_lanes(a, j, first);
    substitute<false>(a.topLeftCorner(first, first), block);
    const auto solved = block.leftCols(first);
    sums_with_rows(solved, solved.topRows(end - first), kProduct,
                   [&](Index lane, const PerPoint& sum) { block.col(first + lane) -= sum; });
    for (Index j = first; j < end; ++j) {
      const double pivot = block(j - first, j);
      if (!(pivot > 0)) return false;
      // The lanes before j's lie outside the triangle. Zeros keep them from growing without bound.
      PerPoint column = block.col(j) * (1 / std::sqrt(pivot));
      std::fill_n(column.data(), j - first, 0.0);
      block.col(j) = column;
      for (Index k = j + 1; k < end; ++k) block.col(k) -= column[k - first] * column;
    }
    store_block(block, first, a.leftCols(end));
    for (Index j = 0; j < first; ++j) write_lanes(block.col(j), a, j, first);
    for (Index j = first; j < end; ++j) std::copy_n(&block(j - first, j), end - j, &a(j, j));
  }
  return true;
}

void solve_lower(const MatrixView& factor, PointBlock& block, Index count) {
  if (count > kLoneRows) return substitute<false>(factor, block);
  Matrix rows = block.topLeftCorner(count, factor.rows());
  solve_rows<false>(factor, rows);
  block.topLeftCorner(count, factor.rows()) = rows;
}

void solve_lower(const MatrixView& factor, MatrixRef rows) { solve_rows<false>(factor, rows); }

void solve_factored(const MatrixView& factor, MatrixRef rows) { solve_rows<true>(factor, rows); }

Vector solved(const MatrixView& factor, const Vector& b) {
  Matrix solution = b.transpose();
  solve_factored(factor, solution);
  return solution.transpose();
}

Matrix invert_factored(const Matrix& factor, int threads, bool rounded) {
  if (!rounded) return inverted(factor, threads);
  MatrixF single(factor.rows(), factor.cols());
  std::copy_n(factor.data(), factor.size(), single.data());
  return inverted(single, threads);
}

Vector inverse_diagonal(const Matrix& factor) {
  const Index n = factor.rows();
  Vector diagonal(n);
  for (Index first = 0; first < n; first += kBlockPoints) {
    const Index rest = n - first, count = std::min(kBlockPoints, rest);
    PointBlock solved = PointBlock::Zero(kBlockPoints, rest);
    solved.matrix().diagonal().setOnes();
    substitute<false>(factor.bottomRightCorner(rest, rest), solved);
    PerPoint squares = PerPoint::Zero();
    for (Index j = 0; j < rest; ++j) squares += solved.col(j).square();
    diagonal.segment(first, count) = squares.head(count);
  }
  return diagonal;
}

}  // namespace gemcore
