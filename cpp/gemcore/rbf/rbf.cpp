#include "gemcore/rbf/rbf.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "gemcore/linalg/least_squares.hpp"

namespace gemcore {
namespace {

constexpr Index kNeighbours = 3;
constexpr double kWidthFactor = 3;

}  // namespace

Matrix activations(const MatrixView& points, const MatrixView& centres,
                   const VectorView& sharpness) {
  Matrix result(points.rows(), centres.rows());
  PointBlock values(kBlockPoints, centres.rows());
  for_each_block(points, [&](const PointBlock& block, Index first, Index) {
    for_each_gaussian(block, centres, sharpness,
                      [&](Index k, const auto& column) { values.col(k) = column; });
    store_block(values, first, result);
  });
  return result;
}

Vector neighbour_sharpness(const MatrixView& centres, Index neighbours, double factor) {
  const Index used = std::min(neighbours, centres.rows() - 1);
  Eigen::ArrayXd means(centres.rows());
  PointBlock least(kBlockPoints, used + 1);  // in order, from each centre's 0 to itself
  for_each_block(centres, [&](const PointBlock& block, Index first, Index count) {
    least.setConstant(std::numeric_limits<double>::infinity());
    sums_with_rows(block, centres, kSquaredGap, [&](Index, const PerPoint& distance) {
      for (Index k = used; k > 0; --k)
        least.col(k) = least.col(k).min(least.col(k - 1).max(distance));
      least.col(0) = least.col(0).min(distance);
    });
    PerPoint sum = PerPoint::Zero();
    for (Index k = 1; k <= used; ++k) sum += least.col(k).sqrt();
    means.segment(first, count) = sum.head(count) / std::max<double>(used, 1);
  });
  // A lone centre, or one that has been repeated, gets the scale of standardised points.
  return 0.5 / (factor * (means > 1e-9).select(means, 1)).square();
}

RbfNetwork solve_network(const MatrixView& points, const VectorView& y, Matrix centres,
                         double ridge) {
  RbfNetwork network;
  network.centres = std::move(centres);
  network.sharpness = neighbour_sharpness(network.centres, kNeighbours, kWidthFactor);
  network.activations = activations(points, network.centres, network.sharpness);
  const auto rows = static_cast<double>(y.size());
  const Eigen::RowVectorXd means =
      Eigen::RowVectorXd::Constant(y.size(), 1 / rows) * network.activations;
  const Matrix centred = network.activations.rowwise() - means;
  // The columns are standardised in their cross-products, which saves three passes over them.
  Matrix normal = gram(centred);
  const Vector scale = inverse_spread((normal.diagonal() / rows).cwiseSqrt(), means.transpose());
  normal = scale.asDiagonal() * normal * scale.asDiagonal();
  const Vector outcome = y.array() - y.mean();
  const Vector moments = scale.cwiseProduct(centred.transpose() * outcome);
  network.weights = solve_normal_equations(normal, moments, ridge).cwiseProduct(scale);
  network.offset = y.mean() - means.dot(network.weights);
  return network;
}

Matrix centre_gradient(const RbfNetwork& network, const MatrixView& points, const VectorView& y) {
  const Vector residual = network.fitted() - y;
  const Matrix pulls = residual.asDiagonal() * points;
  const Vector totals = network.activations.transpose() * residual;
  const Vector gains = 4 * network.weights.cwiseProduct(network.sharpness);
  return gains.asDiagonal() *
         (cross_products(network.activations, pulls) - totals.asDiagonal() * network.centres);
}

}  // namespace gemcore
