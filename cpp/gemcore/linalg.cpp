#include "gemcore/linalg.hpp"

#include <Eigen/Cholesky>
#include <Eigen/QR>

#include "gemcore/parallel.hpp"

namespace gemcore {

Matrix gram(const MatrixView& a) {
  Matrix product(a.cols(), a.cols());
  product.noalias() = a.transpose() * a;
  return product;
}

Vector ridge_solve(const MatrixView& a, const VectorView& y, double penalty) {
  Matrix normal = gram(a);
  normal.diagonal().array() += penalty;
  Matrix solution = y.transpose() * a;
  if (!factorise(normal)) return pseudo_inverse_solve(a, y);
  solve_factored(normal, solution);
  return solution.transpose();
}

Vector pseudo_inverse_solve(const MatrixView& a, const VectorView& y) {
  Eigen::CompleteOrthogonalDecomposition<Eigen::MatrixXd> decomposition;
  decomposition.setThreshold(1e-10);
  decomposition.compute(Eigen::MatrixXd(gram(a)));
  return decomposition.solve(Vector(a.transpose() * y));
}

bool factorise(Matrix& a) {
  // Eigen is quickest on a column-major lower triangle, which is this matrix's upper one.
  a.triangularView<Eigen::StrictlyUpper>() = a.transpose();
  Eigen::Map<Eigen::MatrixXd> columns(a.data(), a.rows(), a.cols());
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> cholesky(columns);
  a.triangularView<Eigen::StrictlyLower>() = a.transpose();
  return cholesky.info() == Eigen::Success;
}

void solve_lower(const MatrixView& factor, MatrixRef rows) {
  factor.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(rows);
}

void solve_factored(const MatrixView& factor, MatrixRef rows) {
  solve_lower(factor, rows);
  factor.triangularView<Eigen::Lower>().solveInPlace<Eigen::OnTheRight>(rows);
}

Matrix invert_factored(const Matrix& factor, int threads) {
  // The inverse's entries from (i, i) on depend only on the factor's, which saves two thirds.
  const Index n = factor.rows();
  Matrix inverse(n, n);
  parallel_ranges(n, 48, 2e-11 * n * n, threads, [&](Index start, Index height) {
    const Index rest = n - start;
    Matrix rows = Matrix::Identity(height, rest);
    solve_factored(factor.bottomRightCorner(rest, rest), rows);
    inverse.block(start, start, height, rest) = rows;
  });
  inverse.triangularView<Eigen::StrictlyLower>() = inverse.transpose();
  return inverse;
}

}  // namespace gemcore
