#include "gemcore/basis/posterior.hpp"

#include <stdexcept>

#include "gemcore/linalg/cholesky.hpp"
#include "gemcore/linalg/large_gram.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

// Of a + floor * I. Rounding can leave `a` slightly indefinite, which a larger ridge mends.
template <class Expression>
Matrix factor_of(const Expression& a, double floor) {
  for (double ridge = 1e-14; ridge < 1e3; ridge *= 100) {
    Matrix factor = a;
    factor.diagonal().array() += floor + ridge * factor.diagonal().cwiseAbs().maxCoeff();
    if (factorise(factor)) return factor;
  }
  throw std::domain_error("a covariance cannot be factorised");
}

// The posterior precision, in units of the prior's spreads.
struct Scaled {
  Scaled(const MatrixView& precision, const Vector& variances)
      : roots(variances.cwiseSqrt()),
        factor(factor_of(roots.asDiagonal() * precision * roots.asDiagonal(), 1)) {}

  double shrinkage() const { return 2 * factor.diagonal().array().log().sum(); }

  Vector roots;
  Matrix factor;
};

}  // namespace

std::pair<Matrix, double> posterior_covariance(const MatrixView& precision, const Vector& variances,
                                               int threads) {
  const Scaled scaled(precision, variances);
  Matrix covariance = invert_factored(scaled.factor, threads);
  covariance = scaled.roots.asDiagonal() * covariance * scaled.roots.asDiagonal();
  return {std::move(covariance), scaled.shrinkage()};
}

std::pair<Vector, double> posterior_mean(const MatrixView& precision, const Vector& variances,
                                         const Vector& lean) {
  const Scaled scaled(precision, variances);
  const Vector mean = solved(scaled.factor, lean.cwiseProduct(scaled.roots));
  return {mean.cwiseProduct(scaled.roots), scaled.shrinkage()};
}

Matrix explained(const MatrixView& precision, const Vector& variances, const MatrixView& columns,
                 int threads) {
  const Scaled scaled(precision, variances);
  Matrix whitened = columns * scaled.roots.asDiagonal();
  const double seconds = 1.5e-11 * static_cast<double>(precision.size());
  parallel_ranges(whitened.rows(), kBlockPoints, seconds, threads, [&](Index first, Index count) {
    solve_lower(scaled.factor, whitened.middleRows(first, count));
  });
  return large_gram(Matrix(whitened.transpose()), false, threads);
}

Matrix covariance_root(const Matrix& covariance) {
  return factor_of(covariance, 1e-300).triangularView<Eigen::Upper>();
}

Vector weighted_sums(const MatrixView& rows, const VectorView& weights) { return rows * weights; }

}  // namespace gemcore
