#include "gemcore/gp/posterior.hpp"

#include <algorithm>
#include <cmath>

#include "gemcore/linalg/cholesky.hpp"

namespace gemcore {
namespace {

using Array = Eigen::ArrayXd;

constexpr double kOutlierSigmas = 6;
constexpr double kMildConditioning = 5e3;

// Whether no row is all but determined by the rows before it, given which a pivot is its spread.
bool is_well_conditioned(const Matrix& factor) {
  const Array pivots = factor.diagonal().array().square();
  return pivots.maxCoeff() < kMildConditioning * pivots.minCoeff();
}

// The identity, the present warp, its neighbours and some far from it.
std::vector<Warp> candidate_warps(const Warp& now) {
  std::vector<Warp> warps{now.with_shape(now.bend, 1), now};
  for (const double side : {-1.0, 1.0}) {
    warps.push_back(now.with_shape(now.bend + side / 2, now.power));
    warps.push_back(now.with_shape(now.bend, now.power + side / 8));
    for (const double power : {-1.0, 0.0, 0.5, 2.0}) {
      for (const double bend : {1.5, 3.5}) warps.push_back(now.with_shape(side * bend, power));
    }
  }
  return warps;
}

}  // namespace

Posterior::Posterior(const LoggedRows& rows, const InputScaling& scaling,
                     const Hyperparameters& hyperparameters, int threads)
    : RowCovariance(rows, rows.y.size(), scaling, hyperparameters, threads),
      may_round_(is_well_conditioned(factor_)),
      inverse_(invert_factored(factor_, threads, may_round_)) {
  set_targets();
  if (!has_ties(y_)) set_outliers_aside();
  if (size() >= 3 * kLeastRowsToTune) choose_warp();
}

// Standardises the warped outcome over the rows that count.
void Posterior::set_targets() {
  const Array z = hyperparameters_.warp.forward(y_);
  const Array counted = (inverse_.diagonal().array() > 0).cast<double>();
  mean_ = (z * counted).sum() / counted.sum();
  spread_ = std::sqrt(((z - mean_).square() * counted).sum() / counted.sum());
  targets_ = (z - mean_) / std::max(spread_, 1e-12);
  weights_ = inverse_ * targets_;
}

// Takes rows out of the inverse, one at a time, while the others cannot account for them.
void Posterior::set_outliers_aside() {
  while (size() >= kLeastRowsToTune && std::ssize(outliers_) <= size() / 50) {
    Index worst;
    const double surprise =
        (weights_.array().square() / inverse_.diagonal().array().max(1e-300)).maxCoeff(&worst);
    const double others = (weights_.dot(targets_) - surprise) / static_cast<double>(size() - 1);
    if (!(surprise > kOutlierSigmas * kOutlierSigmas * std::max(others, 1.0))) return;
    const Vector column = inverse_.row(worst);
    inverse_.noalias() -= column * (column.transpose() / column[worst]);
    inverse_.row(worst).setZero();
    inverse_.col(worst).setZero();
    outliers_.push_back(worst);
    weights_ = inverse_ * targets_;
  }
}

void Posterior::choose_warp() {
  Vector y = y_;
  for (const Index i : outliers_) y[i] = y_.mean();
  const std::vector<Warp> warps = candidate_warps(hyperparameters_.warp.moved_to(y));
  Matrix z(std::ssize(warps), size());
  for (Index k = 0; k < z.rows(); ++k) {
    const Array warped = warps[k].forward_comparable(y);
    z.row(k) = warped - warped.mean();
  }
  Array misfits(z.rows());
  for_each_block(z, [&](const PointBlock& block, Index first, Index count) {
    PerPoint misfit = PerPoint::Zero();
    // By symmetry, the columns before a row's tile count twice and those after it not at all.
    for (Index start = 0; start < size(); start += kTilePoints) {
      const Index rows = std::min(kTilePoints, size() - start);
      const auto add = [&](Index from, Index width, double times) {
        sums_with_rows(
            block.middleCols(from, width), inverse_.block(start, from, rows, width), kProduct,
            [&](Index r, const PerPoint& sum) { misfit += times * sum * block.col(start + r); });
      };
      add(0, start, 2);
      add(start, rows, 1);
    }
    misfits.segment(first, count) = misfit.head(count);
  });
  // A warp has two parameters, which must earn their place against the identity.
  misfits[0] *= std::exp(-4.0 / static_cast<double>(size()));
  Index best;
  misfits.minCoeff(&best);
  hyperparameters_.warp = warps[best];
  set_targets();
}

GaussianProcessFit Posterior::result() && {
  // The inverse is too inexact for the final weights. An outlier that is replaced by what the
  // other rows predict gets a weight of zero, so the factor of all the rows can be used.
  Matrix weights = targets_.transpose();
  if (!outliers_.empty()) {
    Vector half(size());
    for (Index i = 0; i < size(); ++i)
      half[i] = factor_.row(i).tail(size() - i).dot(weights_.tail(size() - i));
    for (const Index i : outliers_)
      weights(0, i) = factor_.row(i).head(i + 1).dot(half.head(i + 1));
  }
  solve_factored(factor_, weights);
  const Vector alpha = spread_ * weights.transpose();
  const Polynomial polynomial = polynomial_mean(features_, hyperparameters_.variances, alpha);

  GaussianProcessFit fit;
  MeanFunction& function = fit.fitted.function;
  function.scaling = scaling_;
  function.warp = hyperparameters_.warp;
  function.offset = mean_ + kLevelVariance * alpha.sum() + polynomial.offset;
  function.metric = metric_;
  function.centres = features_.stretched().topRows(size());
  function.sharpness = Vector::Constant(size(), 0.5);
  function.weights = hyperparameters_.variances[kGaussian] * alpha;
  function.powers = polynomial.powers;
  function.cross = polynomial.cross;

  const Array precision = inverse_.diagonal();
  Array left_out = mean_ + spread_ * (targets_.array() - weights_.array() / precision.max(1e-300));
  function.warp.invert(left_out);
  fit.fitted.held_out = y_.array() - left_out;
  fit.next = improved();
  fit.variances = hyperparameters_.variances;
  fit.unit = spread_;
  fit.noise = noise_.mean() + hyperparameters_.variances[kWander];
  fit.flexibility = std::clamp(1 - (precision * noise_ * shares_).mean(), 0.0, 1.0);
  fit.outliers = Eigen::Map<const Indices>(outliers_.data(), std::ssize(outliers_));
  fit.factor = std::move(factor_);
  return fit;
}

}  // namespace gemcore
