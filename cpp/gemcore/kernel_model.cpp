#include "gemcore/kernel_model.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "gemcore/linalg.hpp"
#include "gemcore/parallel.hpp"
#include "gemcore/tunable.hpp"

namespace gemcore {
namespace {

using Array = Eigen::ArrayXd;

constexpr double kLevelVariance = 10;
constexpr double kLeastNoise = 1e-8;
constexpr double kOutlierSigmas = 6;
constexpr Index kLeastRowsToTune = 8;
constexpr Index kRowsPerTask = 32;

KernelTuning first_tuning(const LoggedRows& rows) {
  Vector variances = Vector::Constant(kParts, 0.1);
  variances.segment(kLevelDrift, 3).setConstant(1e-3);
  const Index count = rows.x.cols() + 1;
  return {variances, Vector::Zero(count), Vector::Constant(count, 0.2), Warp::spanning(rows.y)};
}

// A row's share of inputs that are missing, which is how much of y they leave unexplained.
Array missing_share(const MatrixView& x, const Scaling& scaling) {
  Array share = Array::Zero(x.rows());
  if (!x.hasNaN()) return share;
  for (Index j = 0; j < scaling.scale.size(); ++j) {
    if (scaling.scale[j] > 0) share += x.col(j).array().isNaN().cast<double>();
  }
  return share / static_cast<double>(x.cols());
}

// The posterior under one tuning, and the step from there to a likelier tuning.
class Posterior {
 public:
  Posterior(const LoggedRows& rows, const Matrix& u, const Array& doubt, const KernelTuning& tuning,
            int threads)
      : rows_(rows),
        tuning_(tuning),
        threads_(threads),
        metric_((-(tuning.lengths.head(u.cols()).array() + tuning.lengths[u.cols()])).exp() /
                std::sqrt(static_cast<double>(u.cols()))),
        features_(u, metric_) {
    factor_covariance(doubt);
    inverse_ = invert_factored(factor_, threads);
    set_targets();
    set_outliers_aside();
    if (size() >= 3 * kLeastRowsToTune) choose_warp();
  }

  KernelTuning improved() const;
  KernelFit result(const Scaling& scaling, KernelTuning next) &&;

 private:
  Index size() const { return rows_.y.size(); }

  // Calls visit(i, parts) with the parts between row i and rows 0 to i.
  template <class Visit>
  void for_each_row(Visit visit) const {
    const double seconds = 1e-10 * static_cast<double>(size() * (metric_.size() + 20));
    parallel_ranges(size(), kRowsPerTask, seconds, threads_, [&](Index first, Index count) {
      PartRows parts(kParts, (first + count + 7) / 8 * 8);
      for (Index i = first; i < first + count; ++i) {
        landscape_parts(features_, i, features_, i + 1, parts);
        history_parts(rows_.age, i, parts);
        visit(i, parts);
      }
    });
  }

  void factor_covariance(const Array& doubt) {
    factor_.resize(size(), size());
    for_each_row([&](Index i, const PartRows& parts) {
      auto row = factor_.row(i).head(i + 1).array();
      row.setConstant(kLevelVariance);
      for (Index part = 0; part < kParts; ++part) {
        row += tuning_.variances[part] * parts.row(part).head(i + 1);
      }
      if (rows_.staleness[i] > 0) {
        const auto same = rows_.source.head(i + 1).array().transpose() == rows_.source[i];
        row += rows_.staleness[i] * same.cast<double>() * (1 + shape_change(parts, i + 1));
      }
      row[i] += doubt[i] + 1e-11 * row[i];
    });
    if (!factorise(factor_)) throw std::domain_error("the rows' covariance cannot be factorised");
  }

  // Standardises the warped outcome over the rows that count.
  void set_targets() {
    Array z = tuning_.warp.forward(rows_.y);
    const Array counted = (inverse_.diagonal().array() > 0).cast<double>();
    mean_ = (z * counted).sum() / counted.sum();
    spread_ = std::sqrt(((z - mean_).square() * counted).sum() / counted.sum());
    targets_ = (z - mean_) / std::max(spread_, 1e-300);
    weights_ = inverse_ * targets_;
  }

  Array held_out_sigmas() const {
    return weights_.array() / inverse_.diagonal().array().max(1e-300).sqrt();
  }

  // Takes a row out of the inverse, one at a time, while the others cannot account for it.
  void set_outliers_aside() {
    while (size() >= kLeastRowsToTune && std::ssize(outliers_) <= size() / 50) {
      Index worst;
      const double surprise = held_out_sigmas().square().maxCoeff(&worst);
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

  // The likeliest of the present warp, its neighbours and some far from it.
  void choose_warp() {
    Vector y = rows_.y;
    for (const Index i : outliers_) y[i] = rows_.y.mean();
    const Warp now = tuning_.warp.moved_to(y);
    std::vector<Warp> warps{now.with_shape(now.bend, 1), now};
    for (const double step : {-1.0, 1.0}) {
      warps.push_back(now.with_shape(now.bend + step / 2, now.power));
      warps.push_back(now.with_shape(now.bend, now.power + step / 8));
      for (const double power : {-1.0, 0.0, 0.5, 2.0})
        warps.push_back(now.with_shape(2 * step, power));
    }
    Matrix z(std::ssize(warps), size());
    for (Index k = 0; k < z.rows(); ++k) z.row(k) = warps[k].forward_comparable(y);
    z.colwise() -= z.rowwise().mean();
    Array misfit = (z * inverse_).cwiseProduct(z).rowwise().sum();
    // A warp has two parameters, which must earn their place against the identity.
    misfit[0] *= std::exp(-4.0 / static_cast<double>(size()));
    Index best;
    misfit.minCoeff(&best);
    tuning_.warp = warps[best];
    set_targets();
  }

  const LoggedRows& rows_;
  KernelTuning tuning_;
  int threads_;
  Vector metric_;
  Features features_;
  Matrix factor_, inverse_;
  Vector targets_, weights_;
  double mean_ = 0, spread_ = 1;
  std::vector<Index> outliers_;
};

KernelTuning Posterior::improved() const {
  KernelTuning next = tuning_;
  if (size() < kLeastRowsToTune) return next;
  const Index d = metric_.size();
  // Sums are kept by row and added up afterwards, so that threads change nothing.
  Matrix explained(size(), kParts), expected(size(), kParts), stretch(size(), d);
  for_each_row([&](Index i, const PartRows& parts) {
    const Index count = i + 1;
    Eigen::RowVectorXd outer = 2 * weights_[i] * weights_.head(count);
    Eigen::RowVectorXd inner = 2 * inverse_.row(i).head(count);
    outer[i] /= 2;
    inner[i] /= 2;
    for (Index part = 0; part < kParts; ++part) {
      explained(i, part) = outer.dot(parts.row(part).head(count).matrix());
      expected(i, part) = inner.dot(parts.row(part).head(count).matrix());
    }
    outer = (outer - inner).array() * parts.row(kGaussian).head(count);
    for (Index j = 0; j < d; ++j) {
      const auto offsets = features_.stretched.row(j).head(count) - features_.stretched(j, i);
      stretch(i, j) = (outer.array() * offsets.square()).sum();
    }
  });

  // MacKay's fixed point. Every part is granted a fraction of a degree of freedom, so that one
  // which has faded can come back quickly.
  const Array variances = tuning_.variances;
  const Array used = variances * explained.colwise().sum().transpose().array() + T("grant", 0.2);
  const Array available = variances * expected.colwise().sum().transpose().array();
  const Array change = (available > 1e-9).select((used / available).max(0.05).min(20.0), 1);
  next.variances = (variances * change).max(1e-12).min(100.0);
  next.variances[kNoise] = std::max(next.variances[kNoise], kLeastNoise);

  // Rprop, with normal priors on the lengths.
  Array gradient(d + 1);
  gradient.head(d) = 0.5 * variances[kGaussian] * stretch.colwise().sum();
  gradient[d] = gradient.head(d).sum() - tuning_.lengths[d] * T("lenprior", 1);
  gradient.head(d) -= tuning_.lengths.head(d).array() * T("ardprior", 3);
  const Array last = tuning_.steps;
  const Array size = (gradient * last > 0).select(1.3 * last.abs(), 0.5 * last.abs());
  next.steps = gradient.sign() * size.max(0.03).min(0.4);
  next.lengths = (tuning_.lengths + next.steps).cwiseMax(-4.0).cwiseMin(4.0);
  return next;
}

KernelFit Posterior::result(const Scaling& scaling, KernelTuning next) && {
  // The inverse is too inexact for the final weights. An outlier that is replaced by what the
  // other rows predict gets a weight of zero, so the factor of all the rows can be used.
  Matrix weights = targets_.transpose();
  if (!outliers_.empty()) {
    const Vector half = factor_.transpose().triangularView<Eigen::Upper>() * weights_;
    const Vector predicted = factor_.triangularView<Eigen::Lower>() * half;
    for (const Index i : outliers_) weights(0, i) = predicted[i];
  }
  solve_factored(factor_, weights);
  const Vector alpha = spread_ * weights.transpose();
  const Polynomial polynomial = polynomial_mean(features_, tuning_.variances, alpha);

  Surface surface;
  surface.scaling = scaling;
  surface.warp = tuning_.warp;
  surface.offset = mean_ + kLevelVariance * alpha.sum() + polynomial.offset;
  surface.metric = metric_;
  surface.centres = features_.stretched.transpose();
  surface.sharpness = Vector::Constant(size(), 0.5);
  surface.weights = tuning_.variances[kGaussian] * alpha;
  surface.powers = polynomial.powers;
  surface.cross = polynomial.cross;

  const Array precision = inverse_.diagonal();
  Array predicted = mean_ + spread_ * (targets_.array() - weights_.array() / precision.max(1e-300));
  surface.warp.invert(predicted);
  factor_.triangularView<Eigen::StrictlyUpper>().setZero();
  return {{surface, rows_.y.array() - predicted},
          std::move(next),
          tuning_.variances,
          spread_,
          std::move(factor_),
          Eigen::Map<const Indices>(outliers_.data(), std::ssize(outliers_))};
}

}  // namespace

KernelFit fit_kernel_model(const LoggedRows& rows, const std::optional<KernelTuning>& start,
                           int iterations, int threads) {
  const Scaling scaling = Scaling::standardising(rows.x);
  const Matrix u = scaling.apply(rows.x);
  const Array doubt = missing_share(rows.x, scaling);
  const bool warm = start && start->lengths.size() == u.cols() + 1;
  KernelTuning tuning = warm ? *start : first_tuning(rows);
  tuning.warp = tuning.warp.moved_to(rows.y);
  for (int iteration = 1; iteration < iterations; ++iteration) {
    tuning = Posterior(rows, u, doubt, tuning, threads).improved();
  }
  Posterior posterior(rows, u, doubt, tuning, threads);
  KernelTuning next = iterations > 0 ? posterior.improved() : tuning;
  return std::move(posterior).result(scaling, std::move(next));
}

Vector kernel_model_spread(const Surface& surface, const VectorView& variances,
                           const MatrixView& factor, const MatrixView& x, int threads) {
  const Index n = factor.rows();
  const Features logged(surface.centres * surface.metric.cwiseInverse().asDiagonal(),
                        surface.metric);
  const Eigen::RowVectorXd landscape = variances.head(kLandscapeParts);
  Array variance =
      missing_share(x, surface.scaling) + kLevelVariance + variances[kWander] + variances[kNoise];
  parallel_ranges(x.rows(), 64, 3e-11 * n * n, threads, [&](Index first, Index count) {
    const Features asked(surface.scaling.apply(x.middleRows(first, count)), surface.metric);
    PartRows parts(kParts, std::max(n, count));
    Matrix covariance(count, n);
    for (Index i = 0; i < count; ++i) {
      landscape_parts(asked, i, asked, i + 1, parts);
      variance[first + i] += landscape.dot(parts.col(i).head(kLandscapeParts).matrix());
      landscape_parts(asked, i, logged, n, parts);
      covariance.row(i) = landscape * parts.topLeftCorner(kLandscapeParts, n).matrix();
    }
    covariance.array() += kLevelVariance;
    solve_lower(factor, covariance);
    variance.segment(first, count) -= covariance.rowwise().squaredNorm().array();
  });
  return variance.max(variances[kNoise]).sqrt();
}

}  // namespace gemcore
