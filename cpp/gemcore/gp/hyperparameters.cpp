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

template <class Scalar>
[[gnu::flatten]] Vector Posterior::evidence_of_block(const MatrixOf<Scalar>& features,
                                                     Index first) const {
  using Lanes = ColumnOf<BlockOf<Scalar>>;
  const Index d = metric_.size(), end = std::min(first + kBlockPoints, size());
  Lanes own_weights = Lanes::Zero();
  own_weights.head(end - first) = weights_.segment(first, end - first).cast<Scalar>();
  Eigen::Array<Scalar, kBlockPoints, 2 * kSharedParts> sums;
  sums.setZero();
  BlockOf<Scalar> pulls(kBlockPoints, padded(end));
  for_each_pair_tile(features, first, [&](Index start, const Parts<Scalar>& parts) {
    // A pair with an earlier row stands for its mirror image too.
    const double times = start < first ? 2 : 1;
    PairTile<Scalar> outer = PairTile<Scalar>::Zero(), inner = outer;
    for (Index r = 0, j = start; r < kTilePoints && j < end; ++r, ++j) {
      outer.col(r) = static_cast<Scalar>(times * weights_[j]) * own_weights;
      const PerPoint lanes = times * read_lanes(inverse_, j, first);
      std::copy_n(lanes.data(), kBlockPoints, inner.col(r).data());
    }
    for (Index part = 0; part < kSharedParts; ++part) {
      Lanes explained = Lanes::Zero(), expected = explained;
      for (Index r = 0; r < kTilePoints; ++r) {
        explained += outer.col(r) * parts[part].col(r);
        expected += inner.col(r) * parts[part].col(r);
      }
      sums.col(part) += explained;
      sums.col(kSharedParts + part) += expected;
    }
    pulls.template middleCols<kTilePoints>(start) = (outer - inner) * parts[kGaussian];
  });

  // Each input's sum of pull * (a - b)^2.
  Vector stretch(d);
  const BlockOf<Scalar> own = features.block(first, 0, kBlockPoints, d);
  for_each_tile<kSumsPerTile<Lanes>>(0, d, [&](auto size, Index input) {
    sum_tile<Lanes, decltype(size)::value, 1>(
        end,
        [&](int k, int, Index j) {
          return pulls.col(j) * (own.col(input + k) - features(j, input + k)).square();
        },
        [&](int k, int, const Lanes& sum) { stretch[input + k] = sum.sum(); });
  });
  Vector evidence(2 * kSharedParts + d);
  evidence << sums.template cast<double>().colwise().sum().transpose(), stretch;
  return evidence;
}

Hyperparameters Posterior::improved() const {
  Hyperparameters next = hyperparameters_;
  if (size() < kLeastRowsToTune) return next;
  const Index d = metric_.size();
  const Array variances = hyperparameters_.variances;
  // Sums are kept by block and added up afterwards, so that threads change nothing.
  Matrix by_block(block_count(size()), 2 * kSharedParts + d);
  const MatrixF rounded = may_round_ ? features_.values.cast<float>().eval() : MatrixF();
  for_each_row_block([&](Index first) {
    by_block.row(first / kBlockPoints) =
        may_round_ ? evidence_of_block(rounded, first) : evidence_of_block(features_.values, first);
  });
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
