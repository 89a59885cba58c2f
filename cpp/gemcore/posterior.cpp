#include "gemcore/posterior.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "gemcore/linalg.hpp"
#include "gemcore/parallel.hpp"

namespace gemcore {
namespace {

using Array = Eigen::ArrayXd;

constexpr double kLeastNoise = 1e-8;
constexpr double kOutlierSigmas = 6;
constexpr double kGrantedFreedom = 0.2;
constexpr double kEqualLengthsPrecision = 3;

Vector metric_of(const Vector& lengths) {
  const Index d = lengths.size() - 1;
  return (-lengths.head(d).array() - lengths[d]).exp() / std::sqrt(static_cast<double>(d));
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

Array missing_share(const MatrixView& x, const InputScaling& scaling) {
  Array share = Array::Zero(x.rows());
  if (!x.hasNaN()) return share;
  for (Index j = 0; j < scaling.scale.size(); ++j) {
    if (scaling.scale[j] > 0) share += x.col(j).array().isNaN().cast<double>();
  }
  return share / static_cast<double>(x.cols());
}

Array noise_variance(const VectorView& variances, const Warp& warp, const VectorView& y) {
  return variances[kNoise] + variances[kHighNoise] * warp.forward(y).max(0.0).min(1.0).square();
}

template <class Visit>
void RowCovariance::for_each_row(Visit visit) const {
  const double seconds = 5e-11 * static_cast<double>(size() * (metric_.size() + 20));
  parallel_ranges(size(), 32, seconds, threads_, [&](Index first, Index count) {
    PartRows parts(kSharedParts, padded(first + count));
    for (Index i = first; i < first + count; ++i) {
      landscape_parts(features_, i, features_, i + 1, parts);
      history_parts(age_, i, parts);
      visit(i, parts);
    }
  });
}

RowCovariance::RowCovariance(const LoggedRows& rows, Index count, const InputScaling& scaling,
                             const KernelTuning& tuning, int threads)
    : tuning_(tuning),
      scaling_(scaling),
      threads_(threads),
      y_(rows.y.head(count)),
      age_(Vector::Zero(padded(count))),
      metric_(metric_of(tuning.lengths)),
      noise_(noise_variance(tuning.variances, tuning.warp, rows.expected.head(count))),
      features_(scaling.apply(rows.x.topRows(count)), metric_),
      factor_(count, count) {
  age_.head(count) = rows.age.head(count);
  const Array doubt = missing_share(rows.x.topRows(count), scaling);
  const Eigen::RowVectorXd variances = tuning.variances.head(kSharedParts);
  for_each_row([&](Index i, const PartRows& parts) {
    auto row = factor_.row(i).head(i + 1);
    row.setConstant(kLevelVariance);
    row.noalias() += variances * parts.leftCols(i + 1).matrix();
    if (rows.staleness[i] > 0) {
      const auto same = rows.source.head(i + 1).array().transpose() == rows.source[i];
      row.array() += rows.staleness[i] * same.cast<double>() * (1 + shape_change(parts, i + 1));
    }
    row[i] += noise_[i] + doubt[i] + 1e-11 * row[i];
  });
  if (!factorise(factor_)) throw std::domain_error("the rows' covariance cannot be factorised");
}

double RowCovariance::misfit() const {
  Array z = tuning_.warp.forward(y_);
  z -= z.mean();
  Matrix whitened = z.transpose() / std::sqrt(z.square().mean() + 1e-300);
  solve_lower(factor_, whitened);
  return factor_.diagonal().array().log().sum() + whitened.squaredNorm() / 2;
}

Posterior::Posterior(const LoggedRows& rows, const InputScaling& scaling,
                     const KernelTuning& tuning, int threads)
    : RowCovariance(rows, rows.y.size(), scaling, tuning, threads),
      inverse_(invert_factored(factor_, threads)) {
  set_targets();
  set_outliers_aside();
  if (size() >= 3 * kLeastRowsToTune) choose_warp();
}

// Standardises the warped outcome over the rows that count.
void Posterior::set_targets() {
  const Array z = tuning_.warp.forward(y_);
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
  const std::vector<Warp> warps = candidate_warps(tuning_.warp.moved_to(y));
  Matrix z(std::ssize(warps), size());
  for (Index k = 0; k < z.rows(); ++k) {
    const Array warped = warps[k].forward_comparable(y);
    z.row(k) = warped - warped.mean();
  }
  Array misfits = (z * inverse_).cwiseProduct(z).rowwise().sum();
  // A warp has two parameters, which must earn their place against the identity.
  misfits[0] *= std::exp(-4.0 / static_cast<double>(size()));
  Index best;
  misfits.minCoeff(&best);
  tuning_.warp = warps[best];
  set_targets();
}

KernelTuning Posterior::improved() const {
  KernelTuning next = tuning_;
  if (size() < kLeastRowsToTune) return next;
  const Index d = metric_.size();
  const Array variances = tuning_.variances;
  // Sums are kept by row and added up afterwards, so that threads change nothing.
  Matrix explained(size(), kParts), expected(size(), kParts), stretch(size(), d);
  for_each_row([&](Index i, const PartRows& parts) {
    const Index count = i + 1;
    Eigen::RowVectorXd outer = 2 * weights_[i] * weights_.head(count);
    Eigen::RowVectorXd inner = 2 * inverse_.row(i).head(count);
    outer[i] /= 2;
    inner[i] /= 2;
    const auto shared = parts.leftCols(count).matrix().transpose();
    const Eigen::RowVector2d own(1, (noise_[i] - variances[kNoise]) / variances[kHighNoise]);
    explained.row(i) << outer * shared, outer[i] * own;
    expected.row(i) << inner * shared, inner[i] * own;
    outer = (outer - inner).array() * parts.row(kGaussian).head(count);
    for (Index j = 0; j < d; ++j) {
      const auto offsets = features_.stretched.row(j).head(count) - features_.stretched(j, i);
      stretch(i, j) = (outer.array() * offsets.square()).sum();
    }
  });

  // MacKay's fixed point. Every part is granted a fraction of a degree of freedom, so that one
  // which has faded can come back quickly.
  const Array used = variances * explained.colwise().sum().transpose().array() + kGrantedFreedom;
  const Array available = variances * expected.colwise().sum().transpose().array();
  const Array change = (available > 1e-9).select((used / available).max(0.05).min(20.0), 1);
  next.variances = (variances * change).max(1e-12).min(100.0);
  next.variances[kNoise] = std::max(next.variances[kNoise], kLeastNoise);

  // Rprop, with normal priors on the lengths.
  Array gradient(d + 1);
  gradient.head(d) = 0.5 * variances[kGaussian] * stretch.colwise().sum();
  gradient[d] = gradient.head(d).sum() - tuning_.lengths[d];
  gradient.head(d) -= kEqualLengthsPrecision * tuning_.lengths.head(d).array();
  const Array last = tuning_.steps;
  const Array step = (gradient * last > 0).select(1.3 * last.abs(), 0.5 * last.abs());
  next.steps = gradient.sign() * step.max(0.03).min(0.4);
  next.lengths = (tuning_.lengths + next.steps).cwiseMax(-4.0).cwiseMin(4.0);
  return next;
}

KernelFit Posterior::result() && {
  // The inverse is too inexact for the final weights. An outlier that is replaced by what the
  // other rows predict gets a weight of zero, so the factor of all the rows can be used.
  factor_.triangularView<Eigen::StrictlyUpper>().setZero();
  Matrix weights = targets_.transpose();
  if (!outliers_.empty()) {
    const Vector half = factor_.transpose() * weights_;
    for (const Index i : outliers_) weights(0, i) = factor_.row(i).dot(half);
  }
  solve_factored(factor_, weights);
  const Vector alpha = spread_ * weights.transpose();
  const Polynomial polynomial = polynomial_mean(features_, tuning_.variances, alpha);

  KernelFit fit;
  Surface& surface = fit.fitted.surface;
  surface.scaling = scaling_;
  surface.warp = tuning_.warp;
  surface.offset = mean_ + kLevelVariance * alpha.sum() + polynomial.offset;
  surface.metric = metric_;
  surface.centres = features_.stretched.leftCols(size()).transpose();
  surface.sharpness = Vector::Constant(size(), 0.5);
  surface.weights = tuning_.variances[kGaussian] * alpha;
  surface.powers = polynomial.powers;
  surface.cross = polynomial.cross;

  const Array precision = inverse_.diagonal();
  Array left_out = mean_ + spread_ * (targets_.array() - weights_.array() / precision.max(1e-300));
  surface.warp.invert(left_out);
  fit.fitted.held_out = y_.array() - left_out;
  fit.next = improved();
  fit.variances = tuning_.variances;
  fit.unit = spread_;
  fit.noise = noise_.mean() + tuning_.variances[kWander];
  fit.flexibility = std::clamp(1 - (precision * noise_).mean(), 0.0, 1.0);
  fit.outliers = Eigen::Map<const Indices>(outliers_.data(), std::ssize(outliers_));
  fit.factor = std::move(factor_);
  return fit;
}

}  // namespace gemcore
