// Monotone warps of the outcome, under which simple models fit better.
#pragma once

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// Whether many readings share the lowest or the highest value, as counts and yes-or-no outcomes do.
// A warp could then raise the likelihood without bound, and would model the mode and not the mean.
bool has_ties(const VectorView& y);

// A Box-Cox transform with a free pole, so that it depends on neither the units nor the offset
// of y. With t = (y - low) / (high - low) and s = 1 + (e^bend - 1) t, it is
//   z = (s^power - 1) / (e^(bend * power) - 1),
// which maps [low, high] onto [0, 1]. Beyond the ends it continues as a straight line.
// power = 1 is the identity, 0 a shifted logarithm, -1 a reciprocal. Requires high > low.
struct Warp {
  double low = 0, high = 1, bend = 1, power = 1;
  double least_bend = -8, most_bend = 8;

  // The identity over the range of `y`. The likelihood grows without bound as the pole nears the
  // outermost reading, so the bend is limited to keep it about one gap between readings away.
  static Warp spanning(const VectorView& y);

  // The same pole and power over the range of `y`, if the pole lies outside that range.
  Warp moved_to(const VectorView& y) const;

  // As near to this shape as the limits allow.
  Warp with_shape(double bend, double power) const;

  Eigen::ArrayXd forward(const VectorView& y) const;

  // Divided by its mean log-slope, so that the errors of fits under different warps compare as
  // their likelihoods do. Requires y in [low, high].
  Eigen::ArrayXd forward_comparable(const VectorView& y, double* divisor = nullptr) const;

  // Three columns: that, and its derivatives in the bend and the power.
  Matrix comparable_with_derivatives(const VectorView& y) const;

  void invert(Eigen::Ref<Eigen::ArrayXd> z) const;

  // dz/dy.
  Eigen::ArrayXd slope(const VectorView& y) const;
};

}  // namespace gemcore
