#include "gemcore/simd/point_blocks.hpp"

namespace gemcore {
namespace {

// out(j, i) = in(i, j), for matrices whose rows lie so far apart. Most of it is done in squares of
// registers.
[[gnu::flatten]] void transpose(const double* in, Index in_stride, Index rows, Index columns,
                                double* out, Index out_stride) {
  constexpr int kLanes = kRegisterBytes / sizeof(double);
  using Lanes = Eigen::Array<double, kLanes, 1>;
  const Index tall = rows / kLanes * kLanes, wide = columns / kLanes * kLanes;
  for (Index i = 0; i < tall; i += kLanes) {
    for (Index j = 0; j < wide; j += kLanes) {
      Eigen::Array<double, kLanes, kLanes> tile;
      unrolled<kLanes>([&](int k) { tile.col(k) = Lanes::Map(in + (i + k) * in_stride + j); });
      tile.transposeInPlace();
      unrolled<kLanes>([&](int k) { Lanes::Map(out + (j + k) * out_stride + i) = tile.col(k); });
    }
  }
  for (Index j = wide; j < columns; ++j) {
    for (Index i = 0; i < tall; ++i) out[j * out_stride + i] = in[i * in_stride + j];
  }
  for (Index i = tall; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) out[j * out_stride + i] = in[i * in_stride + j];
  }
}

}  // namespace

void load_block(const MatrixView& points, Index first, PointBlock& block) {
  const Index count = std::min(kBlockPoints, points.rows() - first);
  transpose(points.row(first).data(), points.outerStride(), count, points.cols(), block.data(),
            kBlockPoints);
  for (Index j = 0; j < points.cols() && count < kBlockPoints; ++j) {
    std::fill(&block(count, j), &block(0, j) + kBlockPoints, block(count - 1, j));
  }
}

void store_block(const PointBlock& block, Index first, MatrixRef points) {
  transpose(block.data(), kBlockPoints, points.cols(),
            std::min(kBlockPoints, points.rows() - first), points.row(first).data(),
            points.outerStride());
}

PointBlocks::PointBlocks(const MatrixView& points) : count(points.rows()) {
  for_each_block(points, [&](const PointBlock& block, Index, Index) { blocks.push_back(block); });
}

Matrix PointBlocks::rows() const {
  Matrix points(count, blocks.front().cols());
  for (Index b = 0; b < std::ssize(blocks); ++b) store_block(blocks[b], b * kBlockPoints, points);
  return points;
}

}  // namespace gemcore
