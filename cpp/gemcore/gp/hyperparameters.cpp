// The step from a posterior to likelier hyperparameters.
#include <algorithm>

#include "gemcore/gp/posterior.hpp"

namespace gemcore {
namespace {

using Array = Eigen::ArrayXd;

constexpr double kLeastNoise = 1e-8;
constexpr double kGrantedFreedom = 0.2;
constexpr double kEqualLengthsPrecision = 3;

}  // namespace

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

Hyperparameters Posterior::improved() const {
  Hyperparameters next = hyperparameters_;
  if (size() < kLeastRowsToTune) return next;
  const Index d = metric_.size();
  const Array variances = hyperparameters_.variances;
  // Sums are kept by block and added up afterwards, so that threads change nothing.
  Matrix by_block(block_count(size()), 2 * kSharedParts + d);
  for_each_row_block(
      [&](Index first) { by_block.row(first / kBlockPoints) = evidence_of_block(first); });
  const Array evidence = by_block.colwise().sum();
  const Array height = (noise_ - variances[kNoise]) / variances[kHighNoise];
  const Array outer = shares_ * weights_.array().square(),
              inner = shares_ * inverse_.diagonal().array();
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
  gradient[d] = gradient.head(d).sum() - hyperparameters_.lengths[d];
  gradient.head(d) -= kEqualLengthsPrecision * hyperparameters_.lengths.head(d).array();
  const Array last = hyperparameters_.steps;
  const Array step = (gradient * last > 0).select(1.3 * last.abs(), 0.5 * last.abs());
  next.steps = gradient.sign() * step.max(0.03).min(0.4);
  next.lengths = (hyperparameters_.lengths + next.steps).cwiseMax(-4.0).cwiseMin(4.0);
  return next;
}

}  // namespace gemcore
