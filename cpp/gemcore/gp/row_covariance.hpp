// The covariance among logged rows, under one set of hyperparameters.
#pragma once

#include "gemcore/gp/gaussian_process.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {

// Each row's share of inputs that are missing, which is how much of y they leave unexplained.
Eigen::ArrayXd missing_share(const MatrixView& x, const InputScaling& scaling);

// The variance of the noise on readings that are expected to be `y`.
Eigen::ArrayXd noise_variance(const VectorView& variances, const Warp& warp, const VectorView& y);

// The factored covariance of the newest `count` rows.
class RowCovariance {
 public:
  RowCovariance(const LoggedRows& rows, Index count, const InputScaling& scaling,
                const Hyperparameters& hyperparameters, int threads);

  // Minus the log-likelihood, up to a constant.
  double misfit() const;

 protected:
  Index size() const { return y_.size(); }

  // Calls visit(first) for the first row of each block, on several threads if that pays.
  template <class Visit>
  void for_each_row_block(Visit visit) const;

  // Calls visit(j, parts) with the parts between that block and the rows from j on, for tiles that
  // reach from row 0 to the block's end. `features` has their values, in either precision.
  template <class Scalar, class Visit>
  void for_each_pair_tile(const MatrixOf<Scalar>& features, Index first, Visit visit) const;

  Hyperparameters hyperparameters_;
  InputScaling scaling_;
  int threads_;
  Vector y_, metric_;
  Ages ages_;
  Eigen::ArrayXd noise_;
  Eigen::ArrayXd shares_;  // of that noise, which is left in the mean of several readings
  Features features_;
  Matrix factor_;
};

template <class Visit>
void RowCovariance::for_each_row_block(Visit visit) const {
  const double seconds = 1.2e-10 * static_cast<double>(size() * size() * (metric_.size() + 10));
  const Index blocks = block_count(size());
  // The longest first, so that the threads finish together.
  parallel_for(blocks, seconds, threads_, [&](Index b) { visit((blocks - 1 - b) * kBlockPoints); });
}

template <class Scalar, class Visit>
void RowCovariance::for_each_pair_tile(const MatrixOf<Scalar>& features, Index first,
                                       Visit visit) const {
  const BlockOf<Scalar> block = features_.block(first).cast<Scalar>();
  Parts<Scalar> parts;
  for (Index j = 0; j < std::min(first + kBlockPoints, size()); j += kTilePoints) {
    landscape_parts(block, features, j, parts);
    history_parts(ages_, first, j, parts);
    visit(j, parts);
  }
}

}  // namespace gemcore
