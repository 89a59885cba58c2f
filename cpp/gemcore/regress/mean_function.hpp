// What every surrogate comes to once it is fitted, so that one kernel evaluates them all.
#pragma once

#include <vector>

#include "gemcore/basis/chebyshev.hpp"
#include "gemcore/regress/warp.hpp"
#include "gemcore/runtime/types.hpp"
#include "gemcore/stats/points.hpp"

namespace gemcore {

// Cubes and fourth powers stop growing here, since they would run wild outside the data.
inline constexpr double kPowerReach = 2;

// With u the scaled point, y = warp^-1(offset + Gaussians + polynomial + lowest bowl + series).
// A part that a surrogate does not use has no rows.
struct MeanFunction {
  InputScaling scaling;
  Warp warp;
  double offset = 0;

  // sum_k weights[k] * exp(-sharpness[k] * |u * metric - centres[k]|^2)
  Vector metric;
  Matrix centres;
  Vector sharpness, weights;

  // sum_p powers[p] . u^(p + 1) + u' cross u, where `cross` is lower triangular.
  Matrix powers, cross;

  // min_k bowls[k] . (1, |u|^2, u)
  Matrix bowls;

  Series series = {};

  // If it has rows, the Gaussians are summed in single precision, which is three times as quick.
  MatrixF rounded_centres = {};

  // Sets them, unless the sum would then be out by about `tolerance`, before the warp is undone.
  void allow_rounding(double tolerance);

  Index dimension() const { return scaling.shift.size(); }
  double seconds_per_point() const;
  // Only the first `count` lanes need be right.
  PerPoint evaluate_block(const PointBlock& x, Index count = kBlockPoints) const;
  Vector evaluate(const MatrixView& x, int threads = 1) const;
};

// A weighted sum of mean functions.
struct WeightedMean {
  std::vector<MeanFunction> members;  // at least one
  Vector weights;

  double seconds_per_point() const;
  PerPoint evaluate_block(const PointBlock& x, Index count = kBlockPoints) const;
  Vector evaluate(const MatrixView& x, int threads) const;
};

// A surrogate, with an estimate of its error on each row had that row been left out.
struct Fitted {
  MeanFunction function;
  Vector held_out;
};

}  // namespace gemcore
