// The Gaussian process under one set of hyperparameters.
#pragma once

#include <vector>

#include "gemcore/gp/row_covariance.hpp"

namespace gemcore {

inline constexpr Index kLeastRowsToTune = 8;

// Sets outliers aside and chooses the warp as it is built.
class Posterior : RowCovariance {
 public:
  Posterior(const LoggedRows& rows, const InputScaling& scaling,
            const Hyperparameters& hyperparameters, int threads);

  // One step towards likelier hyperparameters.
  Hyperparameters improved() const;

  GaussianProcessFit result() &&;

 private:
  void set_targets();
  void set_outliers_aside();
  void choose_warp();

  // For the pairs that one block has with itself and with earlier rows: the sums over each shared
  // part of (weights weights') and of the inverse, then each input's gradient in its length.
  template <class Scalar>
  Vector evidence_of_block(const MatrixOf<Scalar>& features, Index first) const;

  bool may_round_;  // whether single precision will do for what only guides the choices of a fit
  Matrix inverse_;
  Vector targets_, weights_;
  double mean_ = 0, spread_ = 1;
  std::vector<Index> outliers_;
};

}  // namespace gemcore
