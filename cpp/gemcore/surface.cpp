#include "gemcore/surface.hpp"

#include <limits>

#include "gemcore/parallel.hpp"
#include "gemcore/rbf.hpp"

namespace gemcore {
namespace {

EIGEN_ALWAYS_INLINE PerPoint dot(const PointBlock& u, const double* coefficients, Index count) {
  PerPoint sum = PerPoint::Zero();
  for (Index j = 0; j < count; ++j) sum += coefficients[j] * u.col(j);
  return sum;
}

PerPoint polynomial(const Matrix& powers, const Matrix& cross, const PointBlock& u) {
  PerPoint sum = PerPoint::Zero();
  if (powers.rows() > 0) sum += dot(u, powers.data(), u.cols());
  for (Index j = 0; powers.rows() == 4 && j < u.cols(); ++j) {
    const PerPoint near = u.col(j).max(-kPowerReach).min(kPowerReach);
    sum += powers(1, j) * u.col(j).square() + near.cube() * (powers(2, j) + powers(3, j) * near);
  }
  for (Index j = 0; j < cross.rows(); ++j) sum += u.col(j) * dot(u, cross.row(j).data(), j + 1);
  return sum;
}

PerPoint lowest_bowl(const Matrix& bowls, const PointBlock& u) {
  PerPoint squares = PerPoint::Zero();
  for (Index j = 0; j < u.cols(); ++j) squares += u.col(j).square();
  PerPoint lowest = PerPoint::Constant(std::numeric_limits<double>::infinity());
  for (Index k = 0; k < bowls.rows(); ++k) {
    lowest = lowest.min(bowls(k, 0) + bowls(k, 1) * squares + dot(u, &bowls(k, 2), u.cols()));
  }
  return lowest;
}

}  // namespace

double Surface::seconds_per_point() const {
  const Index terms = centres.rows() + powers.rows() + cross.rows() / 2 + bowls.rows() + 10;
  return 3e-11 * static_cast<double>(terms * (dimension() + 10));
}

PerPoint Surface::evaluate_block(const PointBlock& x) const {
  PointBlock u = scaling.apply_to_block(x);
  PerPoint z = offset + polynomial(powers, cross, u);
  if (bowls.rows() > 0) z += lowest_bowl(bowls, u);
  if (centres.rows() > 0) {
    for (Index j = 0; j < u.cols(); ++j) u.col(j) *= metric[j];
    for (Index k = 0; k < centres.rows(); ++k) {
      z += weights[k] * gaussian(u, centres.row(k).data(), sharpness[k]);
    }
  }
  warp.invert(z);
  return z;
}

Vector Surface::evaluate(const MatrixView& x, int threads) const {
  Vector y(x.rows());
  parallel_ranges(x.rows(), 512, seconds_per_point(), threads, [&](Index start, Index size) {
    for_each_block(x.middleRows(start, size),
                   [&](const PointBlock& block, Index first, Index count) {
                     y.segment(start + first, count) = evaluate_block(block).head(count);
                   });
  });
  return y;
}

}  // namespace gemcore
