#include "gemcore/covariance.hpp"

#include <cmath>

#include "gemcore/surface.hpp"

namespace gemcore {
namespace {

constexpr double kWanderRows = 10;
// With these, the powers of a uniform input are centred and of about unit variance.
constexpr double kCubeScale = 0.5, kFourthScale = 0.4, kFourthMean = 1.8;

}  // namespace

Features::Features(const MatrixView& u, const VectorView& metric) {
  const double share = 1 / std::sqrt(static_cast<double>(u.cols()));
  const Array values = u.transpose(), near = values.max(-kPowerReach).min(kPowerReach);
  linear = share * values;
  stretched = values.colwise() * metric.array();
  squares = share * (values.square() - 1);
  cubes = share * kCubeScale * near.cube();
  fourths = share * kFourthScale * (near.square().square() - kFourthMean);
  round = squares.colwise().sum();
}

void landscape_parts(const Features& a, Index i, const Features& b, Index count, PartRows& parts) {
  auto distance = parts.row(kGaussian).head(count), linear = parts.row(kLinear).head(count),
       squares = parts.row(kSquares).head(count), higher = parts.row(kHigher).head(count);
  parts.topLeftCorner(kLandscapeParts, count).setZero();
  for (Index j = 0; j < a.linear.rows(); ++j) {
    distance += (b.stretched.row(j).head(count) - a.stretched(j, i)).square();
    linear += a.linear(j, i) * b.linear.row(j).head(count);
    squares += a.squares(j, i) * b.squares.row(j).head(count);
    higher +=
        a.cubes(j, i) * b.cubes.row(j).head(count) + a.fourths(j, i) * b.fourths.row(j).head(count);
  }
  distance = (-0.5 * distance).exp();
  parts.row(kRound).head(count) = a.round[i] * b.round.head(count);
  parts.row(kCross).head(count) = linear.square();
}

void history_parts(const VectorView& age, Index i, PartRows& parts) {
  const Index count = i + 1;
  const auto younger = age.head(count).array().transpose();
  parts.row(kLevelDrift).head(count) = younger / kDriftRows;
  parts.row(kShapeDrift).head(count) = younger / kDriftRows * shape_change(parts, count);
  parts.row(kWander).head(count) = ((younger - age[i]) / kWanderRows).max(-50.0).exp();
  parts.row(kNoise).head(count).setZero();
  parts(kNoise, i) = 1;
}

Polynomial polynomial_mean(const Features& points, const Vector& variances, const Vector& weights) {
  const Index d = points.linear.rows();
  const double share = 1 / std::sqrt(static_cast<double>(d));
  const auto along = [&](const Features::Array& feature, Part part) -> Vector {
    return share * variances[part] * (feature.matrix() * weights);
  };
  Matrix powers(4, d);
  powers.row(0) = along(points.linear, kLinear);
  powers.row(1) = along(points.squares, kSquares).array() +
                  share * variances[kRound] * points.round.matrix().dot(weights);
  powers.row(2) = kCubeScale * along(points.cubes, kHigher);
  powers.row(3) = kFourthScale * along(points.fourths, kHigher);

  const Matrix weighted = points.linear.matrix() * weights.asDiagonal();
  Matrix cross = 2 * variances[kCross] / d * (weighted * points.linear.matrix().transpose());
  cross.diagonal() /= 2;
  cross.triangularView<Eigen::StrictlyUpper>().setZero();
  return {-powers.row(1).sum() - kFourthMean * powers.row(3).sum(), powers, cross};
}

}  // namespace gemcore
