#include "gemcore/linalg/least_squares.hpp"

#include <Eigen/QR>

#include "gemcore/linalg/cholesky.hpp"

namespace gemcore {
namespace {

constexpr Index kStripColumns = 16, kStripRows = 128;

using Strip = Eigen::Array<double, kStripColumns, Eigen::Dynamic>;
// Sixteen sums in flight hide the latency of a multiply-add with room to spare.
constexpr int kTileRows = kRegisterBytes == 64 ? 8 : kSumsPerTile<ColumnOf<Strip>>;

// Adds to the first `wanted` rows of the strip of A'B that begins at column `left`.
[[gnu::flatten]] void add_strip(const MatrixView& a, const MatrixView& b, Index top, Index left,
                                Index wanted, Strip& strip, Matrix& products) {
  const Index depth = std::min(kStripRows, a.rows() - top);
  const Index width = std::min(kStripColumns, b.cols() - left);
  for (Index i = 0; i < depth; ++i) {
    const double* row = &b.coeffRef(top + i, left);
    // Reading on into the next row is quicker than stopping short; those sums are dropped.
    if (b.outerStride() == b.cols() && (b.rows() - top - i) * b.cols() >= left + kStripColumns) {
      strip.col(i) = ColumnOf<Strip>::Map(row);
    } else {
      std::copy_n(row, width, strip.col(i).data());
    }
  }
  for_each_tile<kTileRows>(0, wanted, [&](auto size, Index first) {
    sums_with_tile<decltype(size)::value>(strip.leftCols(depth),
                                          a.middleRows(top, depth).transpose(), first, kProduct,
                                          [&](Index r, const ColumnOf<Strip>& sum) {
                                            ColumnOf<Strip>::Map(&products(r, left)) += sum;
                                          });
  });
}

// With `upper_only`, entries that lie well below the diagonal are left at zero.
Matrix strip_products(const MatrixView& a, const MatrixView& b, bool upper_only) {
  const Index strips = (b.cols() + kStripColumns - 1) / kStripColumns;
  Matrix products = Matrix::Zero(a.cols(), strips * kStripColumns);
  Strip strip = Strip::Zero(kStripColumns, std::min(kStripRows, a.rows()));
  for (Index top = 0; top < a.rows(); top += kStripRows) {
    for (Index left = 0; left < b.cols(); left += kStripColumns) {
      const Index wanted = upper_only ? std::min(left + kStripColumns, a.cols()) : a.cols();
      add_strip(a, b, top, left, wanted, strip, products);
    }
  }
  return products.leftCols(b.cols());
}

Vector shortest_solution(const Matrix& normal, const Vector& moments) {
  Eigen::CompleteOrthogonalDecomposition<Eigen::MatrixXd> decomposition;
  decomposition.setThreshold(1e-10);
  decomposition.compute(Eigen::MatrixXd(normal));
  return decomposition.solve(moments);
}

}  // namespace

Matrix cross_products(const MatrixView& a, const MatrixView& b) {
  return strip_products(a, b, false);
}

Matrix gram(const MatrixView& a) {
  Matrix products = strip_products(a, a, true);
  products.triangularView<Eigen::StrictlyLower>() = products.transpose();
  return products;
}

Vector solve_normal_equations(const Matrix& normal, const Vector& moments, double penalty) {
  Matrix factor = normal;
  factor.diagonal().array() += penalty;
  return factorise(factor) ? solved(factor, moments) : shortest_solution(normal, moments);
}

Vector ridge_solve(const MatrixView& a, const VectorView& y, double penalty) {
  return solve_normal_equations(gram(a), a.transpose() * y, penalty);
}

Vector pseudo_inverse_solve(const MatrixView& a, const VectorView& y) {
  const bool is_wide = a.rows() < a.cols();
  Matrix factor = is_wide ? gram(Matrix(a.transpose())) : gram(a);
  const double largest = factor.diagonal().maxCoeff();
  // Cholesky's method is ten times as quick, and serves if nothing is nearly tied to the rest.
  if (!factorise(factor) || factor.diagonal().array().square().minCoeff() < 1e-6 * largest) {
    return shortest_solution(gram(a), a.transpose() * y);
  }
  return is_wide ? Vector(a.transpose() * solved(factor, y)) : solved(factor, a.transpose() * y);
}

}  // namespace gemcore
