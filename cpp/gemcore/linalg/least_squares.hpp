// Dense products and solves.
#pragma once

#include "gemcore/simd/point_blocks.hpp"

namespace gemcore {

// A'B.
Matrix cross_products(const MatrixView& a, const MatrixView& b);

// A'A.
Matrix gram(const MatrixView& a);

// The w that minimises |Aw - y|^2 + penalty |w|^2, from A'A and A'y or from A and y.
// Requires penalty > 0.
Vector solve_normal_equations(const Matrix& normal, const Vector& moments, double penalty);
Vector ridge_solve(const MatrixView& a, const VectorView& y, double penalty);

// The shortest w that minimises |Aw - y|^2. Directions 1e5 times weaker than the strongest count
// as absent, so columns that are tied to each other share their weight.
Vector pseudo_inverse_solve(const MatrixView& a, const VectorView& y);

}  // namespace gemcore
