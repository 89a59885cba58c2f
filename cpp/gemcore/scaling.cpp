#include "gemcore/scaling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gemcore {
namespace {

constexpr float kLinearRange = 3;
constexpr double kWildDeviations = 6;
constexpr int kTrimmings = 3;

// The moments of the values within `reach` of `centre`. NaN is within no reach.
Matrix moments_near(const MatrixView& rows, const Vector& centre, const Vector& reach) {
  const Index width = rows.cols();
  Matrix sums = Matrix::Zero(3, width);
  double* __restrict count = sums.data();
  double* __restrict sum = count + width;
  double* __restrict squares = sum + width;
  for (Index i = 0; i < rows.rows(); ++i) {
    const double* row = rows.row(i).data();
    for (Index j = 0; j < width; ++j) {
      const double offset = row[j] - centre[j];
      const bool near = std::abs(offset) <= reach[j];
      const double kept = near ? offset : 0;
      count[j] += near ? 1 : 0;
      sum[j] += kept;
      squares[j] += kept * kept;
    }
  }
  for (Index j = 0; j < width; ++j) {
    const double shift = sum[j] / std::max(count[j], 1.0);
    sum[j] = centre[j] + shift;
    squares[j] = std::max(squares[j] / std::max(count[j], 1.0) - shift * shift, 0.0);
  }
  return sums;
}

// The median of a column's first few values: near the rest, so that sums of squares keep their
// digits under a large offset.
double typical_value(const MatrixView& rows, Index column) {
  double values[5] = {};
  int count = 0;
  for (Index i = 0; i < rows.rows() && count < 5; ++i) {
    if (!std::isnan(rows(i, column))) values[count++] = rows(i, column);
  }
  std::nth_element(values, values + count / 2, values + count);
  return values[count / 2];
}

}  // namespace

void Scaling::apply(const double* raw, float* scaled) const {
  *scaled++ = 1;
  for (Index j = 0; j < width; ++j) {
    const double stand_in = fill[j], value = std::isnan(raw[j]) ? stand_in : raw[j];
    const auto z = static_cast<float>(std::min(std::max(-1e9, (value - centre[j]) * gain[j]), 1e9));
    const float linear = std::min(std::max(z, -kLinearRange), kLinearRange), excess = z - linear;
    scaled[j] = linear + excess * kLinearRange / (kLinearRange + std::abs(excess));
  }
}

Matrix robust_moments(const MatrixView& rows) {
  Vector centre(rows.cols());
  for (Index j = 0; j < rows.cols(); ++j) centre[j] = typical_value(rows, j);
  // The reach keeps the squares finite.
  Matrix moments = moments_near(rows, centre, Vector::Constant(rows.cols(), 1e150));
  for (int pass = 0; pass < kTrimmings; ++pass) {
    const Vector reach = kWildDeviations * moments.row(2).cwiseSqrt();
    const Matrix trimmed = moments_near(rows, centre, reach);
    bool changed = false;
    for (Index j = 0; j < rows.cols(); ++j) {
      // A column that is constant but for rare values, such as a flag, keeps them.
      if (trimmed(0, j) == moments(0, j) || trimmed(2, j) == 0) continue;
      moments.col(j) = trimmed.col(j);
      changed = true;
    }
    if (!changed) break;
  }
  return moments;
}

Matrix trailing_deviations(const MatrixView& rows, const VectorView& rates, MatrixRef averages) {
  const Index width = rows.cols();
  Matrix deviations(rows.rows(), rates.size() * width);
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index k = 0; k < rates.size(); ++k) {
      for (Index j = 0; j < width; ++j) {
        double& average = averages(k, j);
        const double deviation = deviations(i, k * width + j) = rows(i, j) - average;
        if (std::isnan(rows(i, j))) continue;
        average = std::isfinite(deviation) ? average + rates[k] * deviation : rows(i, j);
      }
    }
  }
  return deviations;
}

}  // namespace gemcore
