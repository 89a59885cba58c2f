#include "gemcore/basis/timing.hpp"

#include <cmath>
#include <numeric>

#include "gemcore/basis/filters.hpp"
#include "gemcore/basis/posterior.hpp"
#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

constexpr Index kPieceRows = 512, kLanes = kRegisterBytes / sizeof(double);
constexpr double kTypicalZ = 5;  // an effect that is worth timing, in standard errors

// From the sums of products of the features and, last, the outcome.
double misfit(const Matrix& sums, Index rows) {
  const Index n = sums.rows() - 1;
  double left = sums(n, n), shrinkage = 0;
  if (n > 0) {
    const auto precision = sums.topLeftCorner(n, n);
    const Vector lean = sums.row(n).head(n);
    const Vector variances = kTypicalZ * kTypicalZ / (precision.diagonal().array() + 1e-300);
    shrinkage = posterior_mean(precision, variances, lean).second;
    // Strong effects are not held back by the prior that prices the weak ones.
    left -= lean.dot(posterior_mean(precision, 1e6 * variances, lean).first);
  }
  const double floor = 1e-9 * sums(n, n);
  return (static_cast<double>(rows) * std::log(std::max(left, floor) + 1e-300) + shrinkage) / 2;
}

// Some features, under one candidate.
struct Filtered {
  Terms terms;
  Vector dead_time, time_constant;
};

// Calls visit(piece, done) with the used rows from the `done`-th on, a piece at a time so that it
// stays in the cache. Its first columns are the whitened features, and the others are spare.
template <class Visit>
void for_each_piece(const TimedRows& rows, const Filtered& own, std::span<const Gain> gains,
                    Index columns, const Visit& visit) {
  const Index count = own.terms.rows();
  Matrix piece(kPieceRows, columns), means = Matrix::Zero(2, count);
  Vector last;
  for (Index first = 0, done = 0; done < rows.used.size(); first += kPieceRows) {
    auto features = piece.topLeftCorner(std::min(kPieceRows, rows.u.rows() - first), count);
    write_lagged_features(rows.u, rows.time, first, own.terms, own.dead_time, own.time_constant,
                          last, features, 1);
    last = features.bottomRows(1).transpose();
    Index kept = 0;
    for (; done + kept < rows.used.size() && rows.used[done + kept] < first + kPieceRows; ++kept) {
      const Index row = rows.used[done + kept] - first;
      if (row != kept) features.row(kept) = features.row(row);
    }
    whiten(features.topRows(kept), gains.subspan(done), means);
    if (kept > 0) visit(piece.topRows(kept), done);
    done += kept;
  }
}

}  // namespace

Vector dynamics_misfits(const TimedRows& rows, const Terms& terms, const MatrixView& dead_times,
                        const MatrixView& time_constants, const Noise& noise, int threads) {
  const Index count = terms.rows(), used = rows.used.size();
  Doubt<double> doubt;
  std::vector<Gain> gains = kalman_gains(Vector(rows.time(rows.used)), noise, doubt, true);
  for (Index i = 0; i < used; ++i) gains[i].scale *= rows.scales[i];

  // Most features are the same under all the candidates. Those go last, and are worked out once.
  const auto varies = [](const auto& column) { return (column.array() != column[0]).any(); };
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  const Index differing = count - std::ssize(std::ranges::stable_partition(order, [&](Index f) {
                            return varies(time_constants.col(f)) ||
                                   varies(dead_times.col(terms(f, 0) / kDegrees)) ||
                                   varies(dead_times.col(terms(f, 1) / kDegrees));
                          }));
  const Index own = std::min((differing + kLanes - 1) / kLanes * kLanes, count);
  const auto filtered = [&](Index candidate, Index first, Index size) -> Filtered {
    const std::vector<Index> which(order.begin() + first, order.begin() + first + size);
    return {terms(which, Eigen::all), dead_times.row(candidate), time_constants(candidate, which)};
  };
  Matrix shared(used, count - own + 1), level = Matrix::Zero(2, 1);
  for_each_piece(rows, filtered(0, own, count - own), gains, count - own,
                 [&](const auto& piece, Index done) {
                   shared.block(done, 0, piece.rows(), piece.cols()) = piece;
                 });
  shared.col(count - own) = rows.outcome(rows.used);
  whiten(shared.rightCols(1), gains, level);
  Matrix common = Matrix::Zero(count + 1, count + 1);
  common.bottomRightCorner(shared.cols(), shared.cols()) = gram(shared);

  Vector misfits(dead_times.rows());
  const double seconds = 2e-9 * static_cast<double>(misfits.size() * rows.u.rows() * own);
  parallel_for(misfits.size(), seconds, threads, [&](Index candidate) {
    Matrix sums = common;
    if (own > 0) {
      for_each_piece(rows, filtered(candidate, 0, own), gains, count + 1,
                     [&](auto piece, Index done) {
                       piece.rightCols(shared.cols()) = shared.middleRows(done, piece.rows());
                       sums.topRows(own) += upper_gram(piece, own);
                     });
    }
    sums.triangularView<Eigen::StrictlyLower>() = sums.transpose();
    misfits[candidate] = misfit(sums, used);
  });
  return misfits;
}

}  // namespace gemcore
