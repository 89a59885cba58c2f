#include "gemcore/gp/row_covariance.hpp"

#include <cmath>
#include <stdexcept>

#include "gemcore/linalg/cholesky.hpp"

namespace gemcore {
namespace {

using Array = Eigen::ArrayXd;

Vector metric_of(const Vector& lengths) {
  const Index d = lengths.size() - 1;
  return (-lengths.head(d).array() - lengths[d]).exp() / std::sqrt(static_cast<double>(d));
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

RowCovariance::RowCovariance(const LoggedRows& rows, Index count, const InputScaling& scaling,
                             const Hyperparameters& hyperparameters, int threads)
    : hyperparameters_(hyperparameters),
      scaling_(scaling),
      threads_(threads),
      y_(rows.y.head(count)),
      metric_(metric_of(hyperparameters.lengths)),
      ages_(rows.age.head(count)),
      noise_(noise_variance(hyperparameters.variances, hyperparameters.warp,
                            rows.expected.head(count))),
      shares_(rows.count.head(count).cwiseInverse()),
      features_(scaling.apply(rows.x.topRows(count)), metric_),
      factor_(count, count) {
  for_each_row_block([&](Index first) {
    const Index lanes = std::min(kBlockPoints, count - first);
    for_each_pair_tile(features_.values, first, [&](Index start, const Parts<double>& parts) {
      PairTile<double> total = total_covariance<kSharedParts>(parts, hyperparameters.variances);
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
  const Array imputed = missing_share(rows.x.topRows(count), scaling);
  factor_.diagonal().array() += noise_ * shares_ + imputed + 1e-11 * factor_.diagonal().array();
  if (!factorise(factor_)) throw std::domain_error("the rows' covariance cannot be factorised");
}

double RowCovariance::misfit() const {
  Array z = hyperparameters_.warp.forward(y_);
  z -= z.mean();
  Matrix whitened = z.transpose() / std::sqrt(z.square().mean() + 1e-300);
  solve_lower(factor_, whitened);
  return factor_.diagonal().array().log().sum() + whitened.squaredNorm() / 2;
}

}  // namespace gemcore
