// The radial basis function network of GeM-EA.
#pragma once

#include "gemcore/runtime/types.hpp"
#include "gemcore/simd/exponential.hpp"
#include "gemcore/stats/points.hpp"

namespace gemcore {

// Calls visit(k, exp(-sharpness[k] * |point - centres[k]|^2)) with the block's points in the lanes.
template <class Block, class Centres, class Visit>
[[gnu::flatten]] void for_each_gaussian(const Block& block, const Centres& centres,
                                        const VectorView& sharpness, const Visit& visit) {
  using Scalar = typename Block::Scalar;
  constexpr int kAtOnce = 4;  // independent exponentials keep the pipeline full
  for_each_tile<kAtOnce>(0, centres.rows(), [&](auto size, Index first) {
    constexpr int kSize = decltype(size)::value;
    Eigen::Array<Scalar, Block::RowsAtCompileTime, kSize> values;
    sums_with_rows(block, centres.template middleRows<kSize>(first), kSquaredGap,
                   [&](Index r, const ColumnOf<Block>& distance) {
                     values.col(r) = distance * static_cast<Scalar>(-sharpness[first + r]);
                   });
    exponentiate(values);
    unrolled<kSize>([&](int r) { visit(first + r, values.col(r)); });
  });
}

// Entry (i, k) is exp(-sharpness[k] * |points[i] - centres[k]|^2).
Matrix activations(const MatrixView& points, const MatrixView& centres,
                   const VectorView& sharpness);

// 1 / (2 sigma^2), where sigma is `factor` times the mean distance to the nearest `neighbours`.
Vector neighbour_sharpness(const MatrixView& centres, Index neighbours, double factor);

struct RbfNetwork {
  Matrix centres;
  Vector sharpness, weights;
  double offset = 0;
  Matrix activations;  // on the rows that it was solved for

  Vector fitted() const { return (activations * weights).array() + offset; }
};

// Widths from the centres' neighbours, and output weights by ridge regression (Eq. 2) on
// standardised activations.
RbfNetwork solve_network(const MatrixView& points, const VectorView& y, Matrix centres,
                         double ridge);

// The gradient of the summed squared error in the centres, with widths and weights held.
// `network.activations` must be those of `points`.
Matrix centre_gradient(const RbfNetwork& network, const MatrixView& points, const VectorView& y);

}  // namespace gemcore
