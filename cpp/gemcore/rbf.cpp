#include "gemcore/rbf.hpp"

#include <algorithm>
#include <utility>

#include "gemcore/linalg.hpp"

namespace gemcore {
namespace {

constexpr Index kNeighbours = 3;
constexpr double kWidthFactor = 3;

}  // namespace

Matrix activations(const MatrixView& points, const MatrixView& centres,
                   const VectorView& sharpness) {
  Matrix result(points.rows(), centres.rows());
  for_each_block(points, [&](const PointBlock& block, Index first, Index count) {
    for (Index k = 0; k < centres.rows(); ++k) {
      const PerPoint column = gaussian(block, centres.row(k).data(), sharpness[k]);
      result.col(k).segment(first, count) = column.head(count);
    }
  });
  return result;
}

Vector neighbour_sharpness(const MatrixView& centres, Index neighbours, double factor) {
  const Index count = centres.rows(), used = std::min(neighbours, count - 1);
  Vector sharpness(count), distances(count);
  for (Index k = 0; k < count; ++k) {
    distances = (centres.rowwise() - centres.row(k)).rowwise().squaredNorm();
    std::partial_sort(distances.begin(), distances.begin() + used + 1, distances.end());
    const double mean = used > 0 ? distances.segment(1, used).cwiseSqrt().mean() : 0;
    // A lone centre, or one that has been repeated, gets the scale of standardised points.
    const double width = factor * (mean > 1e-9 ? mean : 1);
    sharpness[k] = 0.5 / (width * width);
  }
  return sharpness;
}

Network solve_network(const MatrixView& points, const VectorView& y, Matrix centres, double ridge) {
  Network network;
  network.centres = std::move(centres);
  network.sharpness = neighbour_sharpness(network.centres, kNeighbours, kWidthFactor);
  network.activations = activations(points, network.centres, network.sharpness);
  const InputScaling columns = InputScaling::standardising(network.activations);
  const Matrix standard =
      (network.activations.rowwise() - columns.shift.transpose()) * columns.scale.asDiagonal();
  const Vector centred = y.array() - y.mean();
  network.weights = ridge_solve(standard, centred, ridge).cwiseProduct(columns.scale);
  network.offset = y.mean() - network.weights.dot(columns.shift);
  return network;
}

Matrix centre_gradient(const Network& network, const MatrixView& points, const VectorView& y) {
  const Vector residual = network.fitted() - y;
  const Matrix pulls = residual.asDiagonal() * network.activations;
  const Vector totals = network.activations.transpose() * residual;
  const Vector gains = 4 * network.weights.cwiseProduct(network.sharpness);
  return gains.asDiagonal() * (pulls.transpose() * points - totals.asDiagonal() * network.centres);
}

}  // namespace gemcore
