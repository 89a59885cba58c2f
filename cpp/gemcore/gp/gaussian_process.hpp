// A Gaussian process on a warped outcome, which forgets and which sets outliers aside.
#pragma once

#include <optional>

#include "gemcore/gp/covariance.hpp"
#include "gemcore/regress/mean_function.hpp"

namespace gemcore {

// Newest first. Variances are shares of the variance of the warped outcome.
struct LoggedRows {
  MatrixView x;
  Vector y;
  VectorView expected;   // y without its noise, as well as is known
  VectorView age;        // in rows; increasing
  VectorView source;     // rows from one regime share a number
  VectorView staleness;  // the variance by which that regime differs from the present
  VectorView count;      // how many readings each y is the mean of
};

// What one fit hands to the next, so that a step or two keeps the likelihood near its peak.
struct Hyperparameters {
  Vector variances;  // one per Part
  Vector lengths;    // logarithms: each input's departure from the common length, then that length
  Vector steps;      // the last change in each of `lengths`
  Warp warp;
};

struct GaussianProcessFit {
  Fitted fitted;
  Hyperparameters next;
  Vector variances;    // of each Part in this fit
  double unit;         // the standard deviation of the warped outcome
  double noise;        // the mean variance of a row's noise
  double flexibility;  // the share of the rows' degrees of freedom that the fit uses up
  Matrix factor;       // the Cholesky factor of the rows' covariance
  Indices outliers;
};

GaussianProcessFit fit_gaussian_process(const LoggedRows& rows,
                                        const std::optional<Hyperparameters>& start, int iterations,
                                        bool seek_ripples, int threads);

// The standard deviation of a new reading at each row of `x`, in the fit's `unit`s.
Vector gaussian_process_std(const MeanFunction& function, const VectorView& variances,
                            const MatrixView& factor, const MatrixView& x, int threads);

// The covariance of the landscape among the rows of `x`, in those units.
Matrix gaussian_process_covariance(const MeanFunction& function, const VectorView& variances,
                                   const MatrixView& factor, const MatrixView& x);

}  // namespace gemcore
