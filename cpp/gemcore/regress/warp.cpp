#include "gemcore/regress/warp.hpp"

#include <algorithm>
#include <cmath>

#include "gemcore/stats/select.hpp"

namespace gemcore {
namespace {

using Array = Eigen::ArrayXd;

// Anything narrower counts as constant, since its square would underflow.
constexpr double kLeastRange = 1e-150;
constexpr double kStraight = 1e-3;  // a bend under which every power is all but the identity

// Both parameters have a removable singularity at zero; stepping round it is simpler.
double off_zero(double value) { return std::copysign(std::max(std::abs(value), 1e-3), value); }

// The constants of one warp, in terms of t.
struct Shape {
  explicit Shape(const Warp& warp)
      : stretch(std::expm1(warp.bend)),
        total(std::expm1(warp.bend * warp.power)),
        first_slope(warp.power * stretch / total),
        last_slope(first_slope * std::exp(warp.bend * (warp.power - 1))),
        upper_slope(std::max(last_slope, 1.0)) {}

  Array log_s(const Array& t) const { return (1 + stretch * t.max(0.0).min(1.0)).log(); }

  double stretch, total, first_slope, last_slope;
  // Above the range, a flat warp would turn a slight overshoot into a wild prediction.
  double upper_slope;
};

Array unit_range(const Warp& warp, const VectorView& y) {
  return (y.array() - warp.low) / (warp.high - warp.low);
}

}  // namespace

bool has_ties(const VectorView& y) {
  const Index most =
      std::max((y.array() == y.minCoeff()).count(), (y.array() == y.maxCoeff()).count());
  return most >= std::max<Index>(5, y.size() / 10);
}

Warp Warp::spanning(const VectorView& y) {
  const double low = y.minCoeff(), high = y.maxCoeff();
  if (!(high - low > kLeastRange)) return {low, low + std::max(1.0, std::abs(low))};
  if (has_ties(y)) return {low, high, kStraight, 1, kStraight, kStraight};
  Vector t = (y.array() - low) / (high - low);
  const Index inward = std::min<Index>(4, t.size() - 1);
  const auto bend_at = [&](Index rank, double end) {
    const double gap = std::abs(select_nth({t.data(), t.data() + t.size()}, rank) - end);
    return std::min(std::log1p(2 / gap), 8.0);
  };
  return {low, high, 0.5, 1, -bend_at(t.size() - 1 - inward, 1), bend_at(inward, 0)};
}

Warp Warp::moved_to(const VectorView& y) const {
  const Warp range = spanning(y);
  const double rate = std::expm1(bend) / (high - low);
  const double first = 1 + rate * (range.low - low), last = 1 + rate * (range.high - low);
  return range.with_shape(first > 0 && last > 0 ? std::log(last / first) : bend, power);
}

Warp Warp::with_shape(double new_bend, double new_power) const {
  return {low,
          high,
          off_zero(std::clamp(new_bend, least_bend, most_bend)),
          off_zero(std::clamp(new_power, -2.0, 3.0)),
          least_bend,
          most_bend};
}

Array Warp::forward(const VectorView& y) const {
  const Shape shape(*this);
  const Array t = unit_range(*this, y);
  return ((power * shape.log_s(t)).exp() - 1) / shape.total + shape.first_slope * t.min(0.0) +
         shape.upper_slope * (t - 1).max(0.0);
}

Array Warp::forward_comparable(const VectorView& y, double* divisor) const {
  const Shape shape(*this);
  const Array log_s = shape.log_s(unit_range(*this, y));
  const double mean_slope = shape.first_slope * std::exp((power - 1) * log_s.mean());
  if (divisor != nullptr) *divisor = mean_slope;
  return ((power * log_s).exp() - 1) * (1 / (shape.total * mean_slope));
}

Matrix Warp::comparable_with_derivatives(const VectorView& y) const {
  const Shape shape(*this);
  const Array t = unit_range(*this, y).max(0.0).min(1.0), log_s = shape.log_s(t);
  const Array log_s_by_bend = (shape.stretch + 1) * t / (1 + shape.stretch * t);
  const Array raised = (power * log_s).exp();
  const double mean = log_s.mean();
  const double gain = 1 / (power * shape.stretch * std::exp((power - 1) * mean));
  const double loss_by_bend = 1 + 1 / shape.stretch + (power - 1) * log_s_by_bend.mean();
  Matrix columns(y.size(), 3);
  columns.col(0) = gain * (raised - 1);
  columns.col(1) = gain * (power * raised * log_s_by_bend - loss_by_bend * (raised - 1));
  columns.col(2) = gain * (raised * log_s - (1 / power + mean) * (raised - 1));
  return columns;
}

void Warp::invert(Eigen::Ref<Array> z) const {
  if (power != 1) {
    const Shape shape(*this);
    z = (((1 + shape.total * z.max(0.0).min(1.0)).log() / power).exp() - 1) / shape.stretch +
        z.min(0.0) / shape.first_slope + (z - 1).max(0.0) / shape.upper_slope;
  }
  z = low + (high - low) * z;
}

Array Warp::slope(const VectorView& y) const {
  const Shape shape(*this);
  return ((power - 1) * shape.log_s(unit_range(*this, y))).exp() *
         (shape.first_slope / (high - low));
}

}  // namespace gemcore
