#include "gemcore/covariance.hpp"

#include <cmath>

#include "gemcore/exponential.hpp"
#include "gemcore/surface.hpp"

namespace gemcore {
namespace {

constexpr double kWanderRows = 10;
// With these, the powers of a uniform input are centred and of about unit variance.
constexpr double kCubeScale = 0.5, kFourthScale = 0.4, kFourthMean = 1.8;

using Lanes = Eigen::Array<double, kPartLanes, 1>;

template <class Array>
auto lanes(Array& array, Index row, Index column) {
  return Lanes::Map(array.data() + row * array.cols() + column);
}

}  // namespace

Features::Features(const MatrixView& u, const VectorView& metric) {
  const double share = 1 / std::sqrt(static_cast<double>(u.cols()));
  Array values = Array::Zero(u.cols(), padded(u.rows()));
  values.leftCols(u.rows()) = u.transpose();
  const Array near = values.max(-kPowerReach).min(kPowerReach);
  linear = share * values;
  stretched = values.colwise() * metric.array();
  squares = share * (values.square() - 1);
  cubes = share * kCubeScale * near.cube();
  fourths = share * kFourthScale * (near.square().square() - kFourthMean);
  round = squares.colwise().sum();
}

void landscape_parts(const Features& a, Index i, const Features& b, Index count, PartRows& parts) {
  for (Index first = 0; first < count; first += kPartLanes) {
    Lanes distance = Lanes::Zero(), linear = distance, squares = distance, higher = distance;
    for (Index j = 0; j < a.linear.rows(); ++j) {
      distance += (lanes(b.stretched, j, first) - a.stretched(j, i)).square();
      linear += a.linear(j, i) * lanes(b.linear, j, first);
      squares += a.squares(j, i) * lanes(b.squares, j, first);
      higher +=
          a.cubes(j, i) * lanes(b.cubes, j, first) + a.fourths(j, i) * lanes(b.fourths, j, first);
    }
    lanes(parts, kGaussian, first) = exp_nonpositive(Lanes(-0.5 * distance));
    lanes(parts, kLinear, first) = linear;
    lanes(parts, kRound, first) = a.round[i] * lanes(b.round, 0, first);
    lanes(parts, kSquares, first) = squares;
    lanes(parts, kHigher, first) = higher;
    lanes(parts, kCross, first) = linear.square();
  }
}

void history_parts(const Vector& age, Index i, PartRows& parts) {
  const Index count = i + 1;
  for (Index first = 0; first < count; first += kPartLanes) {
    const Lanes younger = lanes(age, first, 0).min(age[i]);
    lanes(parts, kLevelDrift, first) = younger * (1 / kDriftRows);
    lanes(parts, kWander, first) = exp_nonpositive(Lanes((younger - age[i]) * (1 / kWanderRows)));
  }
  parts.row(kShapeDrift).head(count) =
      parts.row(kLevelDrift).head(count) * shape_change(parts, count);
}

Polynomial polynomial_mean(const Features& points, const Vector& variances,
                           const Vector& row_weights) {
  const Index d = points.linear.rows();
  Vector weights = Vector::Zero(points.linear.cols());
  weights.head(row_weights.size()) = row_weights;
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
