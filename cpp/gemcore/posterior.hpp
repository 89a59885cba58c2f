// The kernel model under one tuning.
#pragma once

#include <vector>

#include "gemcore/kernel_model.hpp"

namespace gemcore {

// The prior variance of the outcome's level, which is all but unknown.
inline constexpr double kLevelVariance = 10;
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

  // Calls visit(i, parts) with the parts between row i and rows 0 to i.
  template <class Visit>
  void for_each_row(Visit visit) const;

  KernelTuning tuning_;
  InputScaling scaling_;
  int threads_;
  Vector y_, age_, metric_;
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

  Matrix inverse_;
  Vector targets_, weights_;
  double mean_ = 0, spread_ = 1;
  std::vector<Index> outliers_;
};

}  // namespace gemcore
