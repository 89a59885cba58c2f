#pragma once

#include "gemcore/runtime/random.hpp"
#include "gemcore/runtime/types.hpp"

namespace gemcore {

// `count` centres by Lloyd's algorithm. The first start from the rows of `start`, which may be
// empty; the rest are seeded by k-means++. Requires count >= 1 and at least one point.
Matrix kmeans(const MatrixView& points, Index count, const MatrixView& start, int iterations,
              Random& random);

}  // namespace gemcore
