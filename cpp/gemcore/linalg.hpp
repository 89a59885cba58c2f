// Dense products and solves.
#pragma once

#include "gemcore/blocks.hpp"

namespace gemcore {

// A'B.
Matrix cross_products(const MatrixView& a, const MatrixView& b);

// A'A.
Matrix gram(const MatrixView& a);

// The w that minimises |Aw - y|^2 + penalty |w|^2. Requires penalty > 0.
Vector ridge_solve(const MatrixView& a, const VectorView& y, double penalty);

// The shortest w that minimises |Aw - y|^2. Directions 1e5 times weaker than the strongest count
// as absent, so columns that are tied to each other share their weight.
Vector pseudo_inverse_solve(const MatrixView& a, const VectorView& y);

}  // namespace gemcore
