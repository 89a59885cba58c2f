#include "gemcore/regress/mean_function.hpp"

#include <limits>

#include "gemcore/rbf/rbf.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

constexpr Index kFewPoints = kBlockPoints / 4;

[[gnu::flatten]] PerPoint polynomial(const Matrix& powers, const Matrix& cross,
                                     const PointBlock& u) {
  PerPoint sum = PerPoint::Zero();
  for (Index j = 0; powers.rows() > 0 && j < u.cols(); ++j) sum += powers(0, j) * u.col(j);
  for (Index j = 0; powers.rows() == 4 && j < u.cols(); ++j) {
    const PerPoint near = u.col(j).max(-kPowerReach).min(kPowerReach);
    sum += powers(1, j) * u.col(j).square() + near.cube() * (powers(2, j) + powers(3, j) * near);
  }
  for_each_tile<kSumsPerTile<PerPoint>>(0, cross.rows(), [&](auto size, Index first) {
    sums_with_tile<decltype(size)::value>(
        u.leftCols(first + size), cross, first, kProduct,
        [&](Index j, const PerPoint& row) { sum += u.col(j) * row; });
  });
  return sum;
}

PerPoint lowest_bowl(const Matrix& bowls, const PointBlock& u) {
  PerPoint squares = PerPoint::Zero();
  for (Index j = 0; j < u.cols(); ++j) squares += u.col(j).square();
  PerPoint lowest = PerPoint::Constant(std::numeric_limits<double>::infinity());
  sums_with_rows(u, bowls.rightCols(u.cols()), kProduct, [&](Index k, const PerPoint& slope) {
    lowest = lowest.min(bowls(k, 0) + bowls(k, 1) * squares + slope);
  });
  return lowest;
}

// For the first `Lanes` points, in the precision of `centres`.
template <int Lanes, class Scalar>
void add_gaussians(const MeanFunction& function, const MatrixOf<Scalar>& centres,
                   const PointBlock& u, PerPoint& z) {
  thread_local Eigen::Array<Scalar, Lanes, Eigen::Dynamic> workspace;
  auto& stretched = workspace;
  stretched.resize(Lanes, u.cols());
  for (Index j = 0; j < u.cols(); ++j) {
    const double *in = u.col(j).data(), metric = function.metric[j];
    Scalar* out = stretched.col(j).data();
#pragma omp simd
    for (Index lane = 0; lane < Lanes; ++lane) out[lane] = static_cast<Scalar>(metric * in[lane]);
  }
  Eigen::Array<Scalar, Lanes, 1> sum = Eigen::Array<Scalar, Lanes, 1>::Zero();
  for_each_gaussian(stretched, centres, function.sharpness, [&](Index k, const auto& values) {
    sum += static_cast<Scalar>(function.weights[k]) * values;
  });
  z.head<Lanes>() += sum.template cast<double>();
}

template <class Model>
Vector evaluate_rows(const Model& model, const MatrixView& x, int threads) {
  Vector y(x.rows());
  parallel_ranges(x.rows(), 256, model.seconds_per_point(), threads, [&](Index start, Index size) {
    for_each_block(
        x.middleRows(start, size), [&](const PointBlock& block, Index first, Index count) {
          y.segment(start + first, count) = model.evaluate_block(block, count).head(count);
        });
  });
  return y;
}

}  // namespace

void MeanFunction::allow_rounding(double tolerance) {
  if (centres.rows() == 0 || !(tolerance > 0)) return;
  // Large weights of opposite sign cancel, and a narrow Gaussian far out is coarsely placed.
  const double reach = centres.cwiseAbs().maxCoeff() * std::sqrt(sharpness.maxCoeff());
  const double error = std::numeric_limits<float>::epsilon() * weights.norm() * (1 + reach);
  if (error < tolerance) rounded_centres = centres.cast<float>();
}

double MeanFunction::seconds_per_point() const {
  const Index parts = (series.terms.rows() + series.doubt.size()) / 8 + centres.rows() +
                      powers.rows() + cross.rows() / 2 + bowls.rows() + 10;
  return (rounded_centres.rows() > 0 ? 1e-11 : 2.5e-11) *
         static_cast<double>(parts * (dimension() + 10));
}

PerPoint MeanFunction::evaluate_block(const PointBlock& x, Index count) const {
  // Allocating this for each block would take a tenth of a small network's time.
  thread_local PointBlock workspace;
  PointBlock& u = workspace;
  scaling.apply_to_block(x, u);
  PerPoint z = offset + polynomial(powers, cross, u);
  if (bowls.rows() > 0) z += lowest_bowl(bowls, u);
  if (series.terms.rows() > 0) z += series.evaluate(u);
  if (rounded_centres.rows() > 0) {
    add_gaussians<kBlockPoints>(*this, rounded_centres, u, z);
  } else if (centres.rows() > 0) {
    (count > kFewPoints ? add_gaussians<kBlockPoints, double>
                        : add_gaussians<kFewPoints, double>)(*this, centres, u, z);
  }
  warp.invert(z);
  return z;
}

Vector MeanFunction::evaluate(const MatrixView& x, int threads) const {
  return evaluate_rows(*this, x, threads);
}

double WeightedMean::seconds_per_point() const {
  double seconds = 0;
  for (Index m = 0; m < weights.size(); ++m) {
    if (weights[m] != 0) seconds += members[m].seconds_per_point();
  }
  return seconds;
}

PerPoint WeightedMean::evaluate_block(const PointBlock& x, Index count) const {
  PerPoint sum = PerPoint::Zero();
  for (Index m = 0; m < weights.size(); ++m) {
    if (weights[m] != 0) sum += weights[m] * members[m].evaluate_block(x, count);
  }
  return sum;
}

Vector WeightedMean::evaluate(const MatrixView& x, int threads) const {
  return evaluate_rows(*this, x, threads);
}

}  // namespace gemcore
