// The covariance function of the kernel model: a sum of parts, each with a variance of its own.
#pragma once

#include "gemcore/points.hpp"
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
  kSharedParts,
  // These are each row's own.
  kNoise = kSharedParts,
  kHighNoise,  // noise that grows with the outcome, so that poor rows need not be fitted well
  kParts,
};

// Drift variances are per this many rows.
inline constexpr double kDriftRows = 100;

using PartRows = Eigen::Array<double, kSharedParts, Eigen::Dynamic, Eigen::RowMajor>;

// Parts are worked out this many points at a time, so arrays over points are padded to match.
inline constexpr Index kPartLanes = kBlockPoints / 2;
inline Index padded(Index count) { return (count + kPartLanes - 1) / kPartLanes * kPartLanes; }

// Points as the parts see them. Each array has a row per input and a column per point, padded.
struct Features {
  using Array = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  Features(const MatrixView& u, const VectorView& metric);

  Array linear, stretched, squares, cubes, fourths;
  Eigen::Array<double, 1, Eigen::Dynamic> round;
};

// Fills the first `count` columns of the landscape parts with the covariance, at unit variance,
// between point `i` of `a` and the first `count` points of `b`.
void landscape_parts(const Features& a, Index i, const Features& b, Index count, PartRows& parts);

// Fills the drift and wander parts between row `i` and rows 0 to `i`. `age` is padded, and
// increases.
void history_parts(const Vector& age, Index i, PartRows& parts);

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
