// The radial basis function network of GeM-EA.
#pragma once

#include "gemcore/exponential.hpp"
#include "gemcore/points.hpp"
#include "gemcore/types.hpp"

namespace gemcore {

EIGEN_ALWAYS_INLINE PerPoint gaussian(const PointBlock& block, const double* centre,
                                      double sharpness) {
  return exp_nonpositive(PerPoint(-sharpness * squared_distances(block, centre)));
}

// Entry (i, k) is exp(-sharpness[k] * |points[i] - centres[k]|^2).
Matrix activations(const MatrixView& points, const MatrixView& centres,
                   const VectorView& sharpness);

// 1 / (2 sigma^2), where sigma is `factor` times the mean distance to the nearest `neighbours`.
Vector neighbour_sharpness(const MatrixView& centres, Index neighbours, double factor);

struct Network {
  Matrix centres;
  Vector sharpness, weights;
  double offset = 0;
  Matrix activations;  // on the rows that it was solved for

  Vector fitted() const { return (activations * weights).array() + offset; }
};

// Widths from the centres' neighbours, and output weights by ridge regression (Eq. 2) on
// standardised activations.
Network solve_network(const MatrixView& points, const VectorView& y, Matrix centres, double ridge);

// The gradient of the summed squared error in the centres, with widths and weights held.
// `network.activations` must be those of `points`.
Matrix centre_gradient(const Network& network, const MatrixView& points, const VectorView& y);

}  // namespace gemcore
