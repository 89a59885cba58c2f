// A local search that finishes what evolution leaves undone, above all in many dimensions.
#pragma once

#include "gemcore/search/goal.hpp"

namespace gemcore {

// Conjugate gradients by central differences along the rows of `axes`, which are also the only
// directions in which the point moves. It never returns a worse point than `start`.
Vector conjugate_gradients(const Goal& goal, const Box& box, const VectorView& start,
                           const MatrixView& axes, int iterations);

}  // namespace gemcore
