#include "gemcore/simd/point_blocks.hpp"

namespace gemcore {

void load_block(const MatrixView& points, Index first, PointBlock& block) {
  const double* rows[kBlockPoints];
  for (Index lane = 0; lane < kBlockPoints; ++lane) {
    rows[lane] = points.row(std::min(first + lane, points.rows() - 1)).data();
  }
  for (Index j = 0; j < points.cols(); ++j) {
    double* column = block.col(j).data();
    for (Index lane = 0; lane < kBlockPoints; ++lane) column[lane] = rows[lane][j];
  }
}

void store_block(const PointBlock& block, Index first, MatrixRef points) {
  const Index count = std::min(kBlockPoints, points.rows() - first), width = points.cols();
  constexpr Index kStretch = 32;  // of columns, which stay in the nearest cache for every lane
  for (Index start = 0; start < width; start += kStretch) {
    for (Index lane = 0; lane < count; ++lane) {
      double* row = points.row(first + lane).data();
      const double* values = block.data() + lane;
      for (Index j = start, end = std::min(start + kStretch, width); j < end; ++j) {
        row[j] = values[j * kBlockPoints];
      }
    }
  }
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
