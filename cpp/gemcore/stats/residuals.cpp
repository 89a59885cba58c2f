#include "gemcore/stats/residuals.hpp"

#include <algorithm>
#include <cmath>

#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/stats/points.hpp"
#include "gemcore/stats/select.hpp"

namespace gemcore {
namespace {

using Array = Eigen::ArrayXd;

constexpr Index kSpareRows = 10, kMostRowsLearned = 400;

// By rank: standardised scores that tell a change of scale well.
Array rank_scores(Index count) {
  const Array above = Array::LinSpaced(count, count, 1) / static_cast<double>(count + 1);
  Array scores = (-above.log()).min(3.0);
  scores -= scores.mean();
  return scores / std::sqrt(scores.square().mean());
}

// Among equal sizes, the newest ranks lowest.
Index rank_of(const Array& sizes, Index i) {
  const double size = sizes[i];
  Index rank = 0;
  for (Index j = 0; j < i; ++j) rank += sizes[j] < size;
  for (Index j = i + 1; j < sizes.size(); ++j) rank += sizes[j] <= size;
  return rank;
}

// Paulson's approximation.
double f_to_z(double ratio, double used, double spare) {
  const double a = 2 / (9 * used), b = 2 / (9 * spare), root = std::cbrt(ratio);
  return ((1 - b) * root - (1 - a)) / std::sqrt(b * root * root + a);
}

}  // namespace

std::pair<double, Index> error_rise(const Vector& errors, Index searched) {
  const Index count = errors.size();
  searched = std::min(searched, count - kLeastReference);
  if (searched < 1) return {0, 0};
  const Array sizes = errors.cwiseAbs(), scores = rank_scores(count);
  std::pair<double, Index> best;
  double sum = 0;
  for (Index after = 1; after <= searched; ++after) {
    sum += scores[rank_of(sizes, count - after)];
    const double evidence = sum / std::sqrt(static_cast<double>(after * (count - after)) / count);
    if (after == 1 || evidence > best.first) best = {evidence, after};
  }
  return best;
}

double error_tilt(const Vector& errors, const MatrixView& inputs, Index learned_from,
                  double lingering) {
  if (errors.size() < kLeastReference) return 0;
  const Vector tame = winsorised(errors);
  Vector left = tame.array() - tame.mean();
  double used = 1;
  if (errors.size() > inputs.cols() + kSpareRows) {
    const Matrix design = InputScaling::standardising(inputs).apply(inputs);
    left -= design * ridge_solve(design, left, 1e-6);
    used += static_cast<double>(inputs.cols());
  }
  const double unexplained = left.squaredNorm(), explained = tame.squaredNorm() - unexplained;
  if (explained <= 0) return 0;
  const auto count = static_cast<double>(errors.size());
  const double ratio = explained / used * (count - used) / (unexplained + 1e-12 * explained);
  const double own_lean = 1 + count / static_cast<double>(std::min(learned_from, kMostRowsLearned));
  return f_to_z(ratio / (std::max(lingering, persistence(left)) * own_lean), used, count - used);
}

Index first_break(const Vector& errors, const MatrixView& inputs, double alarm) {
  Index count = errors.size();
  if (count < 2 * kLeastReference) return count;
  const Vector tame = winsorised(errors);
  Matrix scores(count, inputs.cols() + 2);
  scores << tame, tame.cwiseAbs(),
      tame.asDiagonal() * InputScaling::standardising(inputs).apply(inputs);
  // Andrews' test at every split, and again on what comes before the clearest.
  while (count >= 2 * kLeastReference) {
    const InputScaling scaling = InputScaling::standardising(scores.topRows(count));
    Matrix sums = scaling.apply(scores.topRows(count));
    for (Index i = 1; i < count; ++i) sums.row(i) += sums.row(i - 1);
    const Index splits = count - 2 * kLeastReference + 1;
    const Array before = Array::LinSpaced(splits, kLeastReference, count - kLeastReference);
    const Array squares = sums.middleRows(kLeastReference - 1, splits).rowwise().squaredNorm();
    Index clearest;
    const double statistic = (squares / (before * (1 - before / count))).maxCoeff(&clearest);
    const double freedom = std::max<double>((scaling.scale.array() > 0).count(), 1);
    if (!(f_to_z(statistic / freedom, freedom, count) > alarm)) break;
    count = kLeastReference + clearest;
  }
  return count;
}

double persistence(const Vector& values) {
  const Index count = values.size();
  if (count < 2) return 1;
  const Vector centred = values.array() - values.mean();
  double correlation = centred.head(count - 1).dot(centred.tail(count - 1)) / centred.squaredNorm();
  if (!(correlation >= 2 / std::sqrt(count))) return 1;
  // A short series understates its correlation.
  correlation = std::min(correlation + (1 + 3 * correlation) / count, 0.98);
  return (1 + correlation) / (1 - correlation);
}

double size_quantile(const Vector& errors, double share) {
  const Index count = errors.size();
  const Index rank = std::clamp<Index>(std::ceil(share * (count + 1)), 1, count) - 1;
  Vector sizes = errors.cwiseAbs();
  return select_nth({sizes.data(), sizes.data() + count}, rank);
}

Vector winsorised(const Vector& errors) {
  const double reach = 1.5 * size_quantile(errors, 0.9);
  return errors.cwiseMax(-reach).cwiseMin(reach);
}

Vector root_losses(const MatrixView& mixes, const MatrixView& errors) {
  Vector losses(mixes.rows());
  Array mixed(errors.cols());
  for (Index k = 0; k < mixes.rows(); ++k) {
    mixed.setZero();
    for (Index m = 0; m < mixes.cols(); ++m) mixed += mixes(k, m) * errors.row(m).array();
    losses[k] = mixed.abs().sqrt().sum();
  }
  return losses;
}

}  // namespace gemcore
