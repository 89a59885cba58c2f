// From raw rows, in which NaN is a missing value, to the inputs of a network.
#pragma once

#include "gemcore/types.hpp"

namespace gemcore {

// By column.
struct Scaling {
  const double* centre;
  const double* gain;
  const double* fill;  // the raw value that stands in for a missing one
  Index width;

  // Writes a 1 for the bias, then the scaled row. Values beyond ±3 are squeezed into ±6.
  void apply(const double* raw, float* scaled) const;
};

// The count, mean and variance of each column, as three rows. Missing values and wild readings are
// left out.
Matrix robust_moments(const MatrixView& rows);

// How far each value is from its column's moving averages, one for each of `rates`. `averages` has
// a row for each rate, starts as NaN, and is carried past the rows.
Matrix trailing_deviations(const MatrixView& rows, const VectorView& rates, MatrixRef averages);

}  // namespace gemcore
