// The covariance function of the Gaussian process: a sum of parts, each with a variance of its own.
#pragma once

#include <array>

#include "gemcore/simd/point_blocks.hpp"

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

// Parts are worked out between a block of points, in the lanes, and this many others.
inline constexpr Index kTilePoints = 8;
template <class Scalar>
using PairTile = Eigen::Array<Scalar, kBlockPoints, kTilePoints>;
template <class Scalar>
using Parts = std::array<PairTile<Scalar>, kSharedParts>;
template <class Scalar>
using BlockOf = Eigen::Array<Scalar, kBlockPoints, Eigen::Dynamic>;

// Points as the parts see them. Here and in Ages, zeros fill up the last block.
struct Features {
  Features(const MatrixView& u, const VectorView& metric);

  PointBlock block(Index first) const;
  auto stretched() const { return values.leftCols(dimension); }

  Index dimension;
  Matrix values;
};

struct Ages {
  explicit Ages(const VectorView& ages);

  Eigen::ArrayXd rows;
  Eigen::ArrayXd growth, decay;  // the wander part is a product of these
};

// Fills the landscape parts with the covariance, at unit variance, between a block of features and
// the rows of `b`, which are some Features' values, from `first` on.
template <class Scalar>
void landscape_parts(const BlockOf<Scalar>& a, const MatrixOf<Scalar>& b, Index first,
                     Parts<Scalar>& parts);

// Then fills the drift and wander parts, for the block of rows that starts at `block_first`.
template <class Scalar>
void history_parts(const Ages& ages, Index block_first, Index first, Parts<Scalar>& parts);

// How a landscape is taken to change: mostly by tilting, which is what moves an optimum.
template <class Scalar>
auto shape_change(const Parts<Scalar>& parts) {
  return Scalar(0.7) * parts[kLinear] + Scalar(0.3) * parts[kGaussian];
}

// The prior variance of the outcome's level, which is all but unknown.
inline constexpr double kLevelVariance = 10;

// The level's variance plus the first `Count` parts, each times its own.
template <int Count>
[[gnu::flatten]] PairTile<double> total_covariance(const Parts<double>& parts,
                                                   const VectorView& variances) {
  const Eigen::Array<double, Count, 1> weights = variances.head<Count>();
  PairTile<double> total;
  for (Index r = 0; r < kTilePoints; ++r) {
    PerPoint sum = PerPoint::Constant(kLevelVariance);
    unrolled<Count>([&](int part) { sum += weights[part] * parts[part].col(r); });
    total.col(r) = sum;
  }
  return total;
}

// The mean function sum_i weights[i] * covariance(., point i), less its Gaussian part.
struct Polynomial {
  double offset;
  Matrix powers, cross;
};
Polynomial polynomial_mean(const Features& points, const Vector& variances, const Vector& weights);

}  // namespace gemcore
