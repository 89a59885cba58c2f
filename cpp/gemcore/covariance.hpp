// The covariance function of the kernel model: a sum of parts, each with a variance of its own.
#pragma once

#include "gemcore/types.hpp"

namespace gemcore {

enum Part : Index {
  // These describe the landscape as it is now.
  kGaussian,
  kLinear,
  kRound,    // |u|^2
  kSquares,  // each u_j^2
  kHigher,   // each u_j^3 and u_j^4
  kCross,    // products of two inputs
  kLandscapeParts,
  // These describe how a logged row differs from it.
  kLevelDrift = kLandscapeParts,  // a random walk back from the newest row
  kShapeDrift,
  kWander,  // noise that lasts for a few rows
  kNoise,
  kParts,
};

// Drift variances are per this many rows.
inline constexpr double kDriftRows = 100;

using PartRows = Eigen::Array<double, kParts, Eigen::Dynamic, Eigen::RowMajor>;

// Points as the parts see them. Each array has a row per input and a column per point.
struct Features {
  using Array = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  Features(const MatrixView& u, const VectorView& metric);

  Array linear, stretched, squares, cubes, fourths;
  Eigen::Array<double, 1, Eigen::Dynamic> round;
};

// Fills the first `count` columns of the landscape parts with the covariance, at unit variance,
// between point `i` of `a` and the first `count` points of `b`.
void landscape_parts(const Features& a, Index i, const Features& b, Index count, PartRows& parts);

// Fills the other parts between row `i` and rows 0 to `i`. Requires ages in increasing order.
void history_parts(const VectorView& age, Index i, PartRows& parts);

// How a landscape is taken to change: mostly by tilting, which is what moves an optimum.
inline auto shape_change(const PartRows& parts, Index count) {
  return 0.7 * parts.row(kLinear).head(count) + 0.3 * parts.row(kGaussian).head(count);
}

// The mean function sum_i weights[i] * covariance(., point i), less its Gaussian part.
struct Polynomial {
  double offset;
  Matrix powers, cross;
};
Polynomial polynomial_mean(const Features& points, const Vector& variances, const Vector& weights);

}  // namespace gemcore
