// The weights of a linear model, from the precision that rows give them and prior `variances`.
// The shrinkage is the logarithm of how much the rows shrink the determinant of their covariance.
#pragma once

#include <utility>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// Their covariance, and the shrinkage.
std::pair<Matrix, double> posterior_covariance(const MatrixView& precision, const Vector& variances,
                                               int threads);

// That covariance times `lean`, and the shrinkage, in a third of the time.
std::pair<Vector, double> posterior_mean(const MatrixView& precision, const Vector& variances,
                                         const Vector& lean);

// columns * covariance * columns'. Through the factor it is exact enough to be subtracted from
// something of its own size.
Matrix explained(const MatrixView& precision, const Vector& variances, const MatrixView& columns,
                 int threads);

// The R for which R'R is `covariance`.
Matrix covariance_root(const Matrix& covariance);

// rows * weights, on this thread alone.
Vector weighted_sums(const MatrixView& rows, const VectorView& weights);

}  // namespace gemcore
