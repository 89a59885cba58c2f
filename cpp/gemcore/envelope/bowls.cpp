#include "gemcore/envelope/bowls.hpp"

#include <algorithm>
#include <vector>

#include "gemcore/envelope/envelope.hpp"
#include "gemcore/runtime/random.hpp"

namespace gemcore {
namespace {

using Array = Eigen::ArrayXd;
using Members = std::vector<Index>;

constexpr Index kMostBowls = 8;

// Cuts a badly fitting bowl in two along the crease in its residuals.
void split(Envelope& envelope, const Matrix& all_u, Random& random) {
  std::vector<double> misfits;
  for (const Bowl& bowl : envelope.bowls) {
    misfits.push_back(envelope.residual(bowl.rows).abs().sum() * random.uniform());
  }
  Bowl& bowl = envelope.bowls[std::ranges::max_element(misfits) - misfits.begin()];
  Matrix u = all_u(bowl.rows, Eigen::all);
  u.rowwise() -= u.colwise().mean().eval();
  const Array residual = envelope.residual(bowl.rows);
  const Array tamed = residual.max(-3 * bowl.scale).min(3 * bowl.scale);
  const Matrix weighted = (tamed.mean() - tamed).matrix().asDiagonal() * u;
  const Matrix crease = u.transpose() * weighted;
  // A power iteration that is cut short at random, so that repeated attempts differ.
  Vector direction(u.cols());
  for (double& component : direction) component = random.normal();
  for (Index power = random.below(12); power > 0; --power) {
    direction = (crease * direction + 0.5 * crease.norm() * direction).normalized();
  }
  const Vector along = u * direction;
  Members kept, moved;
  for (Index i = 0; i < along.size(); ++i) (along[i] > 0 ? moved : kept).push_back(bowl.rows[i]);
  envelope.weight(bowl.rows) = 1 / (bowl.scale * bowl.scale + residual.square() / 8);
  bowl.rows = kept;
  envelope.bowls.push_back({moved, {}});
}

// Starts a bowl on neighbouring rows that lie below the envelope.
void dig(Envelope& envelope, const Matrix& u, Random& random) {
  Members below;
  for (const Bowl& bowl : envelope.bowls) {
    for (const Index i : bowl.rows) {
      if (envelope.residual[i] < -bowl.scale) below.push_back(i);
    }
  }
  const Index count = std::ssize(below), least = rows_per_bowl(u.cols());
  if (count < least) return split(envelope, u, random);
  const Index a = below[random.below(count)], b = below[random.below(count)];
  const Index centre = envelope.residual[a] < envelope.residual[b] ? a : b;
  const Vector distance = (u.rowwise() - u.row(centre)).rowwise().squaredNorm();
  std::ranges::stable_sort(below, {}, [&](Index i) { return distance[i]; });
  below.resize(least + random.below(count - least + 1));
  envelope.weight(below) = 1 / envelope.residual(below).square().mean();
  std::vector<bool> taken(u.rows());
  for (const Index i : below) taken[i] = true;
  for (Bowl& bowl : envelope.bowls) std::erase_if(bowl.rows, [&](Index i) { return taken[i]; });
  envelope.bowls.push_back({below, {}});
}

// Centred, with one common stretch on top of the units so that bowls stay round.
InputScaling round_scaling(const MatrixView& x, const VectorView& units) {
  InputScaling scaling = InputScaling::standardising(x);
  const auto varies = scaling.scale.array() > 0 && units.array() > 0;
  const Array widths = varies.select((scaling.scale.array() * units.array()).inverse(), 0);
  scaling.scale = varies.select((units.array() * widths.maxCoeff()).inverse(), 0);
  return scaling;
}

Vector bottom(const Vector& coefficients, const Matrix& u) {
  const Array low = u.colwise().minCoeff(), high = u.colwise().maxCoeff();
  const Array slope = coefficients.tail(u.cols());
  const double curvature = coefficients[1];
  if (curvature > 0) return (-slope / (2 * curvature)).max(low).min(high);
  return (curvature * (low + high) + slope > 0).select(low, high);
}

}  // namespace

BowlFit fit_bowls(const MatrixView& x, const VectorView& y, const VectorView& units,
                  const std::optional<MeanFunction>& previous, int attempts, std::uint64_t seed) {
  BowlFit fit;
  fit.function.scaling = round_scaling(x, units);
  const Matrix u = fit.function.scaling.apply(x);
  const EnvelopeFitter fitter(u, y);
  Random random(seed);

  Envelope best;
  const auto consider = [&](Envelope envelope) {
    fitter.refine(envelope, best.cost);
    if (best.bowls.empty() || envelope.cost < best.cost) best = std::move(envelope);
  };
  const Warp plain = Warp::spanning(y);
  if (previous) consider(fitter.resumed(*previous, x));
  if (previous && attempts > 0) consider(fitter.single(previous->warp.moved_to(y)));
  if (!previous || attempts > 0)
    consider(fitter.single(plain.with_shape(random.below(2) ? 2 : -2, 1)));
  if (!previous) consider(fitter.single(plain.with_shape(-best.warp.bend, 1)));
  const Index room = std::min(kMostBowls, y.size() / rows_per_bowl(u.cols()));
  for (int attempt = 0; attempt < attempts && std::ssize(best.bowls) < room; ++attempt) {
    Envelope grown = best;
    attempt % 2 ? dig(grown, u, random) : split(grown, u, random);
    consider(std::move(grown));
  }

  double divisor;
  best.warp.forward_comparable(y, &divisor);
  const Index count = std::ssize(best.bowls);
  const InputScaling& scaling = fit.function.scaling;
  const Array widths = (scaling.scale.array() > 0).select(scaling.scale.cwiseInverse(), 0);
  fit.function.warp = best.warp;
  fit.function.bowls.resize(count, u.cols() + 2);
  fit.bottoms.resize(count, u.cols());
  fit.std_error.resize(count);
  for (Index k = 0; k < count; ++k) {
    const Bowl& bowl = best.bowls[k];
    const Vector lowest = bottom(bowl.coefficients, u);
    fit.function.bowls.row(k) = divisor * bowl.coefficients;
    fit.bottoms.row(k) = scaling.shift.array() + widths * lowest.array();
    fit.std_error[k] = divisor * fitter.standard_error(best, bowl, lowest);
  }
  return fit;
}

}  // namespace gemcore
