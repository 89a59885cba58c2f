// Cholesky's factorisation and its solves, a block of right-hand sides at a time. For a few hundred
// rows Eigen's LLT takes about twice as long.
#pragma once

#include "gemcore/simd/point_blocks.hpp"

namespace gemcore {

// Finds L such that LL' = a, or returns false if `a` is not positive definite. It reads the upper
// triangle, and leaves L in the lower one and L' in the upper.
bool factorise(Matrix& a);

// Overwrites each of the first `count` points, or each row, b with L^-1 b. These read only the
// lower triangle.
void solve_lower(const MatrixView& factor, PointBlock& block, Index count);
void solve_lower(const MatrixView& factor, MatrixRef rows);

// Overwrites each row b with (LL')^-1 b.
void solve_factored(const MatrixView& factor, MatrixRef rows);

// The same for one b, which is left as it is.
Vector solved(const MatrixView& factor, const Vector& b);

// (LL')^-1. If `rounded`, it is worked out in single precision, which is twice as quick.
Matrix invert_factored(const Matrix& factor, int threads, bool rounded = false);

// Its diagonal alone, for under half the work.
Vector inverse_diagonal(const Matrix& factor);

}  // namespace gemcore
