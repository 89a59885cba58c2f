// The kernel model under one tuning.
#pragma once

#include <vector>

#include "gemcore/kernel_model.hpp"

namespace gemcore {

inline constexpr Index kLeastRowsToTune = 8;

// Each row's share of inputs that are missing, which is how much of y they leave unexplained.
Eigen::ArrayXd missing_share(const MatrixView& x, const InputScaling& scaling);

// The variance of the noise on readings that are expected to be `y`.
Eigen::ArrayXd noise_variance(const VectorView& variances, const Warp& warp, const VectorView& y);

// The factored covariance of the newest `count` rows.
class RowCovariance {
 public:
  RowCovariance(const LoggedRows& rows, Index count, const InputScaling& scaling,
                const KernelTuning& tuning, int threads);

  // Minus the log-likelihood, up to a constant.
  double misfit() const;

 protected:
  Index size() const { return y_.size(); }

  // Calls visit(first) for the first row of each block, on several threads if that pays.
  template <class Visit>
  void for_each_row_block(Visit visit) const;

  // Calls visit(j, parts) with the parts between that block and the rows from j on, for tiles that
  // reach from row 0 to the block's end.
  template <class Visit>
  void for_each_pair_tile(Index first, Visit visit) const;

  KernelTuning tuning_;
  InputScaling scaling_;
  int threads_;
  Vector y_, metric_;
  Ages ages_;
  Eigen::ArrayXd noise_;
  Features features_;
  Matrix factor_;
};

// Sets wild readings aside and chooses the warp as it is built.
class Posterior : RowCovariance {
 public:
  Posterior(const LoggedRows& rows, const InputScaling& scaling, const KernelTuning& tuning,
            int threads);

  // One step towards a likelier tuning.
  KernelTuning improved() const;

  KernelFit result() &&;

 private:
  void set_targets();
  void set_outliers_aside();
  void choose_warp();

  // For the pairs that one block has with itself and with earlier rows: the sums over each shared
  // part of (weights weights') and of the inverse, then each input's gradient in its length.
  Vector evidence_of_block(Index first) const;

  Matrix inverse_;
  Vector targets_, weights_;
  double mean_ = 0, spread_ = 1;
  std::vector<Index> outliers_;
};

}  // namespace gemcore
