#include "gemcore/bowls.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "gemcore/linalg.hpp"
#include "gemcore/parallel.hpp"
#include "gemcore/random.hpp"
#include "gemcore/tunable.hpp"

namespace gemcore {
namespace {

using Array = Eigen::ArrayXd;
using Members = std::vector<Index>;

constexpr Index kMostBowls = 8;
constexpr double kLeastScale = 1e-7;

// Student's t, from nearly normal to heavier than Cauchy. `median` is that of its absolute value.
struct Tail {
  double freedom, median, log_normaliser;
};
constexpr Tail kTails[] = {{8, 0.706, 0.950}, {2, 0.816, 1.040}, {0.7, 1.19, 1.227}};

struct Bowl {
  Members rows;
  Vector coefficients;
  double scale = 1, cost = 0;
};

struct Envelope {
  Warp warp;
  std::vector<Bowl> bowls;
  Array residual, weight;  // by row
  double cost = std::numeric_limits<double>::infinity();
};

Matrix bowl_features(const Matrix& u) {
  Matrix features(u.rows(), u.cols() + 2);
  features << Vector::Ones(u.rows()), u.rowwise().squaredNorm(), u;
  return features;
}

// Alternates between fitting each bowl to its rows and giving each row to its lowest bowl.
class EnvelopeFitter {
 public:
  EnvelopeFitter(const Matrix& u, const VectorView& y)
      : features_(bowl_features(u)), y_(y), size_(u.cols() + 2), least_(rows_per_bowl(u.cols())) {}

  Envelope single(const Warp& warp) const {
    Members all(y_.size());
    std::iota(all.begin(), all.end(), 0);
    return {warp, {{all, {}}}, Array::Zero(y_.size()), Array::Ones(y_.size())};
  }

  Envelope resumed(const Surface& previous, const MatrixView& x) const {
    Envelope envelope = single(previous.warp);
    envelope.bowls.clear();
    for (const auto& row : previous.bowls.rowwise()) envelope.bowls.push_back({{}, row});
    assign(envelope, bowl_features(previous.scaling.apply(x)), previous.warp.forward(y_));
    envelope.warp = previous.warp.moved_to(y_);
    envelope.cost = std::numeric_limits<double>::infinity();
    return envelope;
  }

  // Stops early once the cost has settled, or is falling too slowly to get under `rival`.
  void refine(Envelope& envelope, int iterations, double rival = 1e300) const {
    for (int left = iterations; left > 0; --left) {
      check_interrupt();
      const double before = envelope.cost;
      assign(envelope, features_, refit(envelope, true));
      const double gain = before - envelope.cost;
      if (std::abs(gain) < T("settle", 0.3)) break;
      if (left < iterations - 2 &&
          envelope.cost - T("patience", 2) * left * std::max(gain, 0.0) > rival)
        break;
    }
    assign(envelope, features_, refit(envelope, false));
  }

  // Cuts a badly fitting bowl in two along the crease in its residuals.
  void split(Envelope& envelope, Random& random) const {
    const Index d = size_ - 2;
    Bowl& bowl = envelope.bowls[rough_bowl(envelope, random)];
    Matrix u = features_(bowl.rows, Eigen::lastN(d));
    u.rowwise() -= u.colwise().mean();
    const Array residual = envelope.residual(bowl.rows).max(-3 * bowl.scale).min(3 * bowl.scale);
    const Vector lift = residual.mean() - residual;
    const Matrix crease = u.transpose() * (lift.asDiagonal() * u);
    Vector direction = Vector::NullaryExpr(d, [&] { return random.normal(); });
    for (Index power = random.below(12); power > 0; --power) {
      direction = (crease * direction + 0.5 * crease.norm() * direction).normalized();
    }
    const Vector along = u * direction;
    Members kept, moved;
    for (Index i = 0; i < along.size(); ++i) (along[i] > 0 ? moved : kept).push_back(bowl.rows[i]);
    envelope.weight(bowl.rows) =
        1 / (bowl.scale * bowl.scale + envelope.residual(bowl.rows).square() / 8);
    bowl.rows = kept;
    envelope.bowls.push_back({moved, {}});
  }

  // Starts a bowl on neighbouring rows that lie below the envelope.
  void dig(Envelope& envelope, Random& random) const {
    Members below;
    for (const Bowl& bowl : envelope.bowls) {
      for (const Index i : bowl.rows) {
        if (envelope.residual[i] < -bowl.scale) below.push_back(i);
      }
    }
    if (std::ssize(below) < least_) return split(envelope, random);
    const Index a = below[random.below(std::ssize(below))],
                b = below[random.below(std::ssize(below))];
    const Index centre = envelope.residual[a] < envelope.residual[b] ? a : b;
    const auto u = features_.rightCols(size_ - 2);
    const Vector distance = (u.rowwise() - u.row(centre)).rowwise().squaredNorm();
    std::stable_sort(below.begin(), below.end(),
                     [&](Index i, Index j) { return distance[i] < distance[j]; });
    below.resize(least_ + random.below(std::ssize(below) - least_ + 1));
    envelope.weight(below) = 1 / envelope.residual(below).square().mean();
    for (Bowl& bowl : envelope.bowls) {
      std::erase_if(bowl.rows, [&](Index i) { return std::ranges::find(below, i) != below.end(); });
    }
    envelope.bowls.push_back({below, {}});
  }

  // The standard error of a bowl's value at `u`.
  double standard_error(const Envelope& envelope, const Bowl& bowl, const Vector& u) const {
    Matrix normal = moments(envelope, bowl, Matrix(y_.size(), 0));
    Matrix point = bowl_features(u.transpose());
    factorise(normal);
    solve_lower(normal, point);
    return point.norm();
  }

 private:
  Index rough_bowl(const Envelope& envelope, Random& random) const {
    Index choice = 0;
    double most = 0;
    for (Index k = 0; k < std::ssize(envelope.bowls); ++k) {
      const double misfit =
          envelope.residual(envelope.bowls[k].rows).abs().sum() * random.uniform();
      if (misfit > most) most = misfit, choice = k;
    }
    return choice;
  }

  // The weighted cross-products of a bowl's features and `targets`.
  Matrix moments(const Envelope& envelope, const Bowl& bowl, const Matrix& targets) const {
    Matrix rows(std::ssize(bowl.rows), size_ + targets.cols());
    for (Index r = 0; r < rows.rows(); ++r) {
      const Index i = bowl.rows[r];
      const double root = std::sqrt(envelope.weight[i]);
      rows.row(r).head(size_) = root * features_.row(i);
      rows.row(r).tail(targets.cols()) = root * targets.row(i);
    }
    Matrix products = gram(rows);
    products.diagonal().head(size_).array() += 1e-10 * products(0, 0) + 1e-300;
    return products;
  }

  // Weighted least squares for the bowls and, with it, a Gauss-Newton step for the warp.
  // Returns the warped outcome that the bowls now fit.
  Array refit(Envelope& envelope, bool move_warp) const {
    constexpr double kNudge = 1e-5;
    const Warp warp = envelope.warp;
    Matrix z = Matrix::Zero(y_.size(), 3);
    const Array warped = warp.forward_comparable(y_);
    z.col(0) = warped;
    if (move_warp) {
      const Warp bent{warp.low, warp.high, warp.bend + kNudge, warp.power};
      const Warp raised{warp.low, warp.high, warp.bend, warp.power + kNudge};
      z.col(1) = (bent.forward_comparable(y_) - warped) / kNudge;
      z.col(2) = (raised.forward_comparable(y_) - warped) / kNudge;
    }
    Matrix unexplained = Matrix::Zero(3, 3);
    std::vector<Matrix> solutions;
    for (const Bowl& bowl : envelope.bowls) {
      const Matrix products = moments(envelope, bowl, z);
      Matrix normal = products.topLeftCorner(size_, size_);
      Matrix solution = products.bottomLeftCorner(3, size_);
      factorise(normal);
      solve_factored(normal, solution);
      unexplained +=
          products.bottomRightCorner(3, 3) - solution * products.topRightCorner(size_, 3);
      solutions.push_back(std::move(solution));
    }
    const double a = unexplained(1, 1) + T("damp", 0.5), b = unexplained(1, 2),
                 c = unexplained(2, 2) + T("damp", 0.5);
    Eigen::Vector3d step(0, b * unexplained(0, 2) - c * unexplained(0, 1),
                         b * unexplained(0, 1) - a * unexplained(0, 2));
    step /= a * c - b * b;
    step /= std::max(1.0, 2 * step.cwiseAbs().maxCoeff());
    if (move_warp && step.allFinite()) {
      envelope.warp = warp.with_shape(warp.bend + step[1], warp.power + step[2]);
    }
    step << 1, envelope.warp.bend - warp.bend, envelope.warp.power - warp.power;
    for (Index k = 0; k < std::ssize(solutions); ++k) {
      envelope.bowls[k].coefficients = solutions[k].transpose() * step;
    }
    return z * step;
  }

  // Gives each row to its lowest bowl, dropping bowls that get too few, and weighs the rows.
  void assign(Envelope& envelope, const Matrix& features, const Array& z) const {
    std::vector<Bowl>& bowls = envelope.bowls;
    Eigen::MatrixXd heights(z.size(), std::ssize(bowls));
    for (Index k = 0; k < heights.cols(); ++k) heights.col(k) = features * bowls[k].coefficients;
    while (true) {
      for (Bowl& bowl : bowls) bowl.rows.clear();
      for (Index i = 0; i < z.size(); ++i) {
        Index lowest = 0;
        for (Index k = 1; k < std::ssize(bowls); ++k)
          lowest = heights(i, k) < heights(i, lowest) ? k : lowest;
        bowls[lowest].rows.push_back(i);
        envelope.residual[i] = z[i] - heights(i, lowest);
      }
      const auto smallest =
          std::ranges::min_element(bowls, {}, [](const Bowl& bowl) { return bowl.rows.size(); });
      if (std::ssize(smallest->rows) >= least_) break;
      heights.col(smallest - bowls.begin()) = heights.col(std::ssize(bowls) - 1);
      std::swap(*smallest, bowls.back());
      bowls.pop_back();
    }
    const double spread = std::sqrt((z - z.mean()).square().mean()) + kLeastScale;
    envelope.cost = 0;
    for (Bowl& bowl : bowls) {
      weigh(envelope, bowl, spread);
      envelope.cost += bowl.cost;
    }
  }

  // A bowl can pass through as many rows as it has coefficients, so its smallest residuals are no
  // evidence: they are charged as if unexplained. That is also what limits the number of bowls.
  void weigh(Envelope& envelope, Bowl& bowl, double spread) const {
    const Array residual = envelope.residual(bowl.rows);
    Array sizes = residual.abs();
    const Index spare = sizes.size() - size_;
    std::nth_element(sizes.begin(), sizes.begin() + size_ + spare / 2, sizes.end());
    const double median = std::max(sizes[size_ + spare / 2], kLeastScale * spread);
    bowl.cost = std::numeric_limits<double>::infinity();
    Tail best = kTails[0];
    for (const Tail& tail : kTails) {
      const double scale = median / tail.median;
      const double cost = static_cast<double>(spare) * (std::log(scale) + tail.log_normaliser) +
                          (tail.freedom + 1) / 2 *
                              (1 + residual.square() / (tail.freedom * scale * scale)).log().sum();
      if (cost < bowl.cost) bowl.cost = cost, best = tail;
    }
    bowl.scale = median / best.median;
    bowl.cost += static_cast<double>(size_) * (std::log(spread) + T("occam", 1.5));
    envelope.weight(bowl.rows) =
        (best.freedom + 1) / (best.freedom * bowl.scale * bowl.scale + residual.square());
  }

  Matrix features_;
  Vector y_;
  Index size_, least_;
};

// Centred, with one common stretch on top of the units so that bowls stay round.
Scaling round_scaling(const MatrixView& x, const VectorView& units) {
  Scaling scaling = Scaling::standardising(x);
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
                  const std::optional<Surface>& previous, int attempts, std::uint64_t seed) {
  BowlFit fit;
  fit.surface.scaling = round_scaling(x, units);
  const Matrix u = fit.surface.scaling.apply(x);
  const EnvelopeFitter fitter(u, y);
  Random random(seed);

  Envelope best;
  const auto consider = [&](Envelope envelope) {
    envelope.cost = std::numeric_limits<double>::infinity();
    fitter.refine(envelope, static_cast<int>(T("iters", 12)), best.cost);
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
    attempt % 2 ? fitter.dig(grown, random) : fitter.split(grown, random);
    consider(std::move(grown));
  }

  double divisor;
  best.warp.forward_comparable(y, &divisor);
  const Index count = std::ssize(best.bowls);
  const Scaling& scaling = fit.surface.scaling;
  const Array widths = (scaling.scale.array() > 0).select(scaling.scale.cwiseInverse(), 0);
  fit.surface.warp = best.warp;
  fit.surface.bowls.resize(count, u.cols() + 2);
  fit.bottoms.resize(count, u.cols());
  fit.doubt.resize(count);
  for (Index k = 0; k < count; ++k) {
    const Bowl& bowl = best.bowls[k];
    const Vector lowest = bottom(bowl.coefficients, u);
    fit.surface.bowls.row(k) = divisor * bowl.coefficients;
    fit.bottoms.row(k) = scaling.shift.array() + widths * lowest.array();
    fit.doubt[k] = divisor * fitter.standard_error(best, bowl, lowest);
  }
  return fit;
}

}  // namespace gemcore
