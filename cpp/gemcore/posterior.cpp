#include "gemcore/posterior.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "gemcore/cholesky.hpp"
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
void RowCovariance::for_each_row_block(Visit visit) const {
  const double seconds = 6e-11 * static_cast<double>(size() * size() * (metric_.size() + 10));
  const Index blocks = block_count(size());
  // The longest first, so that the threads finish together.
  parallel_for(blocks, seconds, threads_, [&](Index b) { visit((blocks - 1 - b) * kBlockPoints); });
}

template <class Visit>
void RowCovariance::for_each_pair_tile(Index first, Visit visit) const {
  const PointBlock block = features_.block(first);
  Parts parts;
  for (Index j = 0; j < std::min(first + kBlockPoints, size()); j += kTilePoints) {
    landscape_parts(block, features_, j, parts);
    history_parts(ages_, first, j, parts);
    visit(j, parts);
  }
}

RowCovariance::RowCovariance(const LoggedRows& rows, Index count, const InputScaling& scaling,
                             const KernelTuning& tuning, int threads)
    : tuning_(tuning),
      scaling_(scaling),
      threads_(threads),
      y_(rows.y.head(count)),
      metric_(metric_of(tuning.lengths)),
      ages_(rows.age.head(count)),
      noise_(noise_variance(tuning.variances, tuning.warp, rows.expected.head(count))),
      features_(scaling.apply(rows.x.topRows(count)), metric_),
      factor_(count, count) {
  for_each_row_block([&](Index first) {
    const Index lanes = std::min(kBlockPoints, count - first);
    for_each_pair_tile(first, [&](Index start, const Parts& parts) {
      PairTile total = total_covariance<kSharedParts>(parts, tuning.variances);
      for (Index r = 0, j = start; r < kTilePoints && j < count; ++r, ++j) {
        if (rows.staleness[j] > 0) {
          const PerPoint change = rows.staleness[j] * (1 + shape_change(parts).col(r));
          for (Index lane = 0; lane < lanes; ++lane) {
            total(lane, r) += rows.source[first + lane] == rows.source[j] ? change[lane] : 0;
          }
        }
        write_lanes(total.col(r), factor_, j, first);
      }
    });
  });
  const Array doubt = missing_share(rows.x.topRows(count), scaling);
  factor_.diagonal().array() += noise_ + doubt + 1e-11 * factor_.diagonal().array();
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
  tuning_.warp = warps[best];
  set_targets();
}

[[gnu::flatten]] Vector Posterior::evidence_of_block(Index first) const {
  const Index d = metric_.size(), end = std::min(first + kBlockPoints, size());
  PerPoint own_weights = PerPoint::Zero();
  own_weights.head(end - first) = weights_.segment(first, end - first);
  Eigen::Array<double, kBlockPoints, 2 * kSharedParts> sums;
  sums.setZero();
  PointBlock pulls(kBlockPoints, padded(end));
  for_each_pair_tile(first, [&](Index start, const Parts& parts) {
    // A pair with an earlier row stands for its mirror image too.
    const double times = start < first ? 2 : 1;
    PairTile outer = PairTile::Zero(), inner = outer;
    for (Index r = 0, j = start; r < kTilePoints && j < end; ++r, ++j) {
      outer.col(r) = times * weights_[j] * own_weights;
      inner.col(r) = times * read_lanes(inverse_, j, first);
    }
    for (Index part = 0; part < kSharedParts; ++part) {
      PerPoint explained = sums.col(part), expected = sums.col(kSharedParts + part);
      for (Index r = 0; r < kTilePoints; ++r) {
        explained += outer.col(r) * parts[part].col(r);
        expected += inner.col(r) * parts[part].col(r);
      }
      sums.col(part) = explained;
      sums.col(kSharedParts + part) = expected;
    }
    pulls.middleCols<kTilePoints>(start) = (outer - inner) * parts[kGaussian];
  });

  // Each input's sum of pull * (a - b)^2, multiplied out so that it is one product.
  const auto others = features_.stretched().topRows(end);
  PointBlock own(kBlockPoints, d);
  load_block(features_.stretched(), first, own);
  PerPoint by_lane = PerPoint::Zero();
  Vector stretch = Vector::Zero(d);
  for (Index j = 0; j < end; ++j) {
    by_lane += pulls.col(j);
    stretch += pulls.col(j).sum() * others.row(j).cwiseAbs2();
  }
  sums_with_rows(pulls.leftCols(end), others.transpose(), kProduct,
                 [&](Index k, const PerPoint& sum) {
                   stretch[k] += (own.col(k) * (by_lane * own.col(k) - 2 * sum)).sum();
                 });
  Vector evidence(2 * kSharedParts + d);
  evidence << sums.colwise().sum().transpose(), stretch;
  return evidence;
}

KernelTuning Posterior::improved() const {
  KernelTuning next = tuning_;
  if (size() < kLeastRowsToTune) return next;
  const Index d = metric_.size();
  const Array variances = tuning_.variances;
  // Sums are kept by block and added up afterwards, so that threads change nothing.
  Matrix by_block(block_count(size()), 2 * kSharedParts + d);
  for_each_row_block(
      [&](Index first) { by_block.row(first / kBlockPoints) = evidence_of_block(first); });
  const Array evidence = by_block.colwise().sum();
  const Array height = (noise_ - variances[kNoise]) / variances[kHighNoise];
  const Array outer = weights_.array().square(), inner = inverse_.diagonal();
  Array explained(kParts), expected(kParts);
  explained << evidence.head(kSharedParts), outer.sum(), (outer * height).sum();
  expected << evidence.segment(kSharedParts, kSharedParts), inner.sum(), (inner * height).sum();

  // MacKay's fixed point. Every part is granted a fraction of a degree of freedom, so that one
  // which has faded can come back quickly.
  const Array used = variances * explained + kGrantedFreedom;
  const Array available = variances * expected;
  const Array change = (available > 1e-9).select((used / available).max(0.05).min(20.0), 1);
  next.variances = (variances * change).max(1e-12).min(100.0);
  next.variances[kNoise] = std::max(next.variances[kNoise], kLeastNoise);

  // Rprop, with normal priors on the lengths.
  Array gradient(d + 1);
  gradient.head(d) = 0.5 * variances[kGaussian] * evidence.tail(d);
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
  const Polynomial polynomial = polynomial_mean(features_, tuning_.variances, alpha);

  KernelFit fit;
  Surface& surface = fit.fitted.surface;
  surface.scaling = scaling_;
  surface.warp = tuning_.warp;
  surface.offset = mean_ + kLevelVariance * alpha.sum() + polynomial.offset;
  surface.metric = metric_;
  surface.centres = features_.stretched().topRows(size());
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
