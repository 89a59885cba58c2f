#include "gemcore/forecast/ridge.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "gemcore/linalg/cholesky.hpp"
#include "gemcore/linalg/large_gram.hpp"

namespace gemcore {
namespace {

constexpr double kHuber = 1.5;  // mean absolute errors
constexpr double kErrorSpan = 100, kAgreementSpan = 500, kLargestError = 5;
constexpr double kLeastRows = 8;  // before any error is taken for large
constexpr double kLeastGap = 16;  // rows between two solves, once there are many
constexpr double kLeastPenalty = 1e-6, kMostPenalty = 1e6;
constexpr Index kHeldRows = 128;

}  // namespace

Ridge::Ridge(Storage& storage, const std::string& name, Index terms, double span, Index room)
    : span_(span),
      totals_(storage.record<Totals>(name + ".totals")),
      terms_(storage.records<Term>(name + ".terms", terms + 1)),
      rows_(storage.matrix(name + ".rows", std::min(room, kHeldRows), terms + 1)),
      sums_(storage.matrix(name + ".sums", room > kHeldRows ? terms + 1 : 0, terms + 1)) {}

double Ridge::predict(const double* terms) const {
  double sum = terms_[0].mean;
#pragma omp simd reduction(+ : sum)
  for (std::size_t j = 1; j < terms_.size(); ++j) {
    const Term& own = terms_[j];
    sum += own.coefficient * std::min(std::max(terms[j - 1] - own.mean, -own.reach), own.reach);
  }
  return sum;
}

void Ridge::learn(const double* terms, double target, double weight, bool is_robust) {
  Totals& totals = *totals_;
  const double miss = target - predict(terms), error = std::abs(miss), usual = totals.typical_error;
  const bool is_judged = ++totals.rows > kLeastRows && is_robust && usual > 0;
  if (is_judged && error > kHuber * usual) weight *= kHuber * usual / error;
  totals.typical_error += rate_of(totals.rows, kErrorSpan) *
                          ((is_judged ? std::min(error, kLargestError * usual) : error) - usual);
  const double sign = (miss > 0) - (miss < 0);
  totals.agreement += rate_of(totals.rows + kLeastRows, kAgreementSpan) *
                      (sign * std::exchange(totals.last_sign, sign) - totals.agreement);

  if (totals.held >= kHeldRows) sum_held_rows();
  const Index size = rows_.cols();
  double* row = &rows_(slot_of(totals.held++, rows_.rows()), 0);
  const double share = weight / (totals.weight += weight), root = std::sqrt(weight * (1 - share));
  for (Index j = 0; j < size; ++j) {
    const double away = (j ? terms[j - 1] : target) - terms_[j].mean;
    terms_[j].mean += share * away;
    row[j] = root * away;
  }
  // A solve costs about as much as one row for each term.
  const double gap = std::max(kLeastGap, static_cast<double>(size));
  if (++totals.unsolved >= std::min(gap, totals.rows / 8)) {
    const double kept = std::exp(-totals.unsolved / span_), now = totals.typical_error;
    // Rows from a time of larger errors are noisier, and count for that much less.
    const double fall = now < totals.past_error ? std::max(now / totals.past_error, 0.5) : 1;
    totals.past_error =
        fall < 1 ? fall * totals.past_error
                 : std::lerp(totals.past_error, now, totals.rows > kLeastRows ? 1 - kept : 1);
    forget(kept * fall * fall);
    totals.unsolved = 0;
    // By the count alone, so that it does not matter when the caller made room.
    if (totals.rows > kHeldRows) {
      sum_held_rows();
      if (sums_.rows()) solve(sums_);
    } else {
      Matrix sums = large_gram(held_rows(), false, 1);
      sums.topRows(sums_.rows()) += sums_;
      solve(sums);
    }
  }
}

void Ridge::sum_held_rows() {
  sums_ += large_gram(held_rows(), false, 1).topRows(sums_.rows());
  totals_->held = 0;
}

void Ridge::forget(double kept) {
  held_rows() *= std::sqrt(kept);
  sums_ *= kept;
  totals_->weight *= kept;
}

// In standard units. The penalties take one step of MacKay's fixed point, each drawn towards the
// one that would suit them all.
void Ridge::solve(const MatrixView& sums) {
  const Index size = sums.rows() - 1;
  const double weight = totals_->weight;
  Vector scale(size + 1), penalty(size);
  for (Index j = 0; j <= size; ++j) {
    const double spread = std::sqrt(sums(j, j) / weight);
    scale[j] = spread > 1e-13 * std::abs(terms_[j].mean) + 1e-150 ? 1 / spread : 0;
    // No single row can have lain further out than half of this.
    terms_[j].reach = 2 * std::sqrt(sums(j, j)) + 3 * spread;
    terms_[j].coefficient = 0;
    if (j) penalty[j - 1] = terms_[j].penalty > 0 ? terms_[j].penalty : 1;
  }
  const auto scales = scale.tail(size);
  Matrix factor = scales.asDiagonal() * sums.bottomRightCorner(size, size) * scales.asDiagonal();
  factor.diagonal() += penalty;
  if (!scale[0] || !factorise(factor)) return;
  const Vector lean = scale[0] * sums.row(0).tail(size).transpose().cwiseProduct(scales);
  const Vector found = solved(factor, lean);
  const Eigen::ArrayXd freedom = 1 - inverse_diagonal(factor).array() * penalty.array();
  const double left = weight - found.dot(lean) - found.dot(penalty.cwiseProduct(found));
  const double doubt = 1 / (1 + weight);
  const double noise = (std::max(left, 0.0) + doubt * doubt) /
                       (std::max(weight - 1 - freedom.sum(), 0.0) + doubt * doubt);
  // Errors that linger make the rows worth fewer. Their signs give their correlation robustly.
  const double lingering =
      std::clamp(std::sin(std::numbers::pi / 2 * totals_->agreement), 0.0, 0.99);
  const double inflation = (1 + lingering) / (1 - lingering);
  const double shared = (found.squaredNorm() + 0.03) / (freedom.sum() + 0.3);
  for (Index j = 0; j < size; ++j) {
    terms_[j + 1].coefficient = found[j] * scale[j + 1] / scale[0];
    terms_[j + 1].penalty =
        std::clamp(inflation * noise * (freedom[j] + 1) / (found[j] * found[j] + shared),
                   kLeastPenalty, kMostPenalty);
  }
}

}  // namespace gemcore
