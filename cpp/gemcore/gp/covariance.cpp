#include "gemcore/gp/covariance.hpp"

#include <cmath>

#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/regress/mean_function.hpp"
#include "gemcore/simd/exponential.hpp"

namespace gemcore {
namespace {

constexpr double kWanderRows = 10;
// With these, the powers of a uniform input are centred and of about unit variance.
constexpr double kCubeScale = 0.5, kFourthScale = 0.4, kFourthMean = 1.8;

// The features come in runs of one per input, and end with the sum of the squares.
enum Run : Index { kStretchedRun, kLinearRun, kSquaresRun, kCubesRun, kFourthsRun, kRuns };

}  // namespace

Features::Features(const MatrixView& u, const VectorView& metric)
    : dimension(u.cols()), values(padded(u.rows()), kRuns * u.cols() + 1) {
  const Index d = dimension;
  const double share = 1 / std::sqrt(static_cast<double>(d));
  values.bottomRows(values.rows() - u.rows()).setZero();
  for (Index i = 0; i < u.rows(); ++i) {
    double *row = values.row(i).data(), round = 0;
    for (Index j = 0; j < d; ++j) {
      const double value = u(i, j), near = std::min(std::max(value, -kPowerReach), kPowerReach);
      row[kStretchedRun * d + j] = metric[j] * value;
      row[kLinearRun * d + j] = share * value;
      round += row[kSquaresRun * d + j] = share * (value * value - 1);
      row[kCubesRun * d + j] = share * kCubeScale * near * near * near;
      row[kFourthsRun * d + j] = share * kFourthScale * (near * near * near * near - kFourthMean);
    }
    row[kRuns * d] = round;
  }
}

PointBlock Features::block(Index first) const {
  PointBlock lanes(kBlockPoints, values.cols());
  load_block(values, first, lanes);
  return lanes;
}

template <class Scalar>
[[gnu::flatten]] void landscape_parts(const BlockOf<Scalar>& a, const MatrixOf<Scalar>& b,
                                      Index first, Parts<Scalar>& parts) {
  const Index d = b.cols() / kRuns;
  const auto rows = b.template middleRows<kTilePoints>(first);
  const auto fill = [&](Part part, Index start, Index count, auto term) {
    sums_with_rows(a.middleCols(start, count), rows.middleCols(start, count), term,
                   [&](Index r, const auto& sum) { parts[part].col(r) = sum; });
  };
  fill(kGaussian, kStretchedRun * d, d, kSquaredGap);
  parts[kGaussian] *= Scalar(-0.5);
  exponentiate(parts[kGaussian]);
  fill(kLinear, kLinearRun * d, d, kProduct);
  fill(kSquares, kSquaresRun * d, d, kProduct);
  fill(kHigher, kCubesRun * d, 2 * d, kProduct);
  fill(kRound, kRuns * d, 1, kProduct);
  parts[kCross] = parts[kLinear].square();
}

template void landscape_parts(const BlockOf<float>&, const MatrixF&, Index, Parts<float>&);
template void landscape_parts(const BlockOf<double>&, const Matrix&, Index, Parts<double>&);

Ages::Ages(const VectorView& ages) : rows(Eigen::ArrayXd::Zero(padded(ages.size()))) {
  rows.head(ages.size()) = ages;
  // Far short of overflow, and far beyond the rows that a regime keeps.
  growth = (rows / kWanderRows).min(600.0).exp();
  decay = growth.inverse();
}

template <class Scalar>
[[gnu::flatten]] void history_parts(const Ages& ages, Index block_first, Index first,
                                    Parts<Scalar>& parts) {
  const double *rows = &ages.rows[block_first], *growth = &ages.growth[block_first],
               *decay = &ages.decay[block_first];
  for (Index r = 0, j = first; r < kTilePoints; ++r, ++j) {
    const double own = ages.rows[j], own_growth = ages.growth[j], own_decay = ages.decay[j];
    Scalar *drift = &parts[kLevelDrift](0, r), *wander = &parts[kWander](0, r);
#pragma omp simd
    for (Index lane = 0; lane < kBlockPoints; ++lane) {
      const double age = rows[lane], up = growth[lane] * own_decay, down = decay[lane] * own_growth;
      drift[lane] = static_cast<Scalar>((age < own ? age : own) * (1 / kDriftRows));
      wander[lane] = static_cast<Scalar>(up < down ? up : down);
    }
  }
  parts[kShapeDrift] = parts[kLevelDrift] * shape_change(parts);
}

template void history_parts(const Ages&, Index, Index, Parts<float>&);
template void history_parts(const Ages&, Index, Index, Parts<double>&);

Polynomial polynomial_mean(const Features& points, const Vector& variances, const Vector& weights) {
  const Index d = points.dimension;
  const auto features = points.values.topRows(weights.size());
  const Vector totals = features.transpose() * weights / std::sqrt(static_cast<double>(d));
  const auto along = [&](Run run, Part part) {
    return variances[part] * totals.segment(run * d, d);
  };
  Matrix powers(4, d);
  powers.row(0) = along(kLinearRun, kLinear);
  powers.row(1) = along(kSquaresRun, kSquares).array() + variances[kRound] * totals[kRuns * d];
  powers.row(2) = kCubeScale * along(kCubesRun, kHigher);
  powers.row(3) = kFourthScale * along(kFourthsRun, kHigher);

  const auto linear = features.middleCols(kLinearRun * d, d);
  const Matrix weighted = weights.asDiagonal() * linear;
  Matrix cross = 2 * variances[kCross] / d * cross_products(linear, weighted);
  cross.diagonal() /= 2;
  cross.triangularView<Eigen::StrictlyUpper>().setZero();
  return {-powers.row(1).sum() - kFourthMean * powers.row(3).sum(), powers, cross};
}

}  // namespace gemcore
