// Dense solves. Eigen's decompositions are slow to compile, so only linalg.cpp instantiates them.
#pragma once

#include "gemcore/types.hpp"

namespace gemcore {

// A'A.
Matrix gram(const MatrixView& a);

// The w that minimises |Aw - y|^2 + penalty |w|^2. Requires penalty > 0.
Vector ridge_solve(const MatrixView& a, const VectorView& y, double penalty);

// The shortest w that minimises |Aw - y|^2. Directions 1e5 times weaker than the strongest count
// as absent, so columns that are tied to each other share their weight.
Vector pseudo_inverse_solve(const MatrixView& a, const VectorView& y);

// Overwrites the lower triangle of `a` with L, where LL' = a. False if a is not positive definite.
bool factorise(Matrix& a);

// Overwrites each row b of `rows` with L^-1 b.
void solve_lower(const MatrixView& factor, MatrixRef rows);

// Overwrites each row b of `rows` with (LL')^-1 b.
void solve_factored(const MatrixView& factor, MatrixRef rows);

// (LL')^-1.
Matrix invert_factored(const Matrix& factor, int threads);

}  // namespace gemcore
