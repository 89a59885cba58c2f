#include "bindings/mean_functions.hpp"
#include "gemcore/basis/filters.hpp"
#include "gemcore/basis/posterior.hpp"
#include "gemcore/basis/timing.hpp"
#include "gemcore/linalg/large_gram.hpp"
#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/runtime/floating_point.hpp"

namespace gemcore {
namespace {

Matrix features(const MatrixView& u, const VectorView& time, Index first, const Terms& terms,
                const VectorView& dead_time, const VectorView& time_constant,
                const VectorView& last, const VectorView& outcome, int threads) {
  check_terms(terms, u.cols());
  require(time.size() == u.rows() && 0 <= first && first <= u.rows(), "time and first must fit u");
  require(dead_time.size() == u.cols() && time_constant.size() == terms.rows() &&
              (last.size() == 0 || last.size() == terms.rows()),
          "the filters do not fit the terms");
  require(outcome.size() == 0 || outcome.size() == u.rows(), "outcome must fit u");
  const ScopedFloatFlags flags(float_flags() | kFlushSubnormals);
  return lagged_features(u, time, first, terms, dead_time, time_constant, last, outcome, threads);
}

using NoiseParts = std::tuple<double, double, double, double>;

// The state is the filter's means, which are empty before the first reading, and the four numbers
// of its doubt. Gives the new state.
std::pair<Matrix, Vector> whiten_rows(MatrixRef rows, const VectorView& time, NoiseParts noise,
                                      Matrix means, const Vector& numbers) {
  require(time.size() == rows.rows(), "time must have a value for each row");
  const bool is_cold = means.size() == 0;
  require(numbers.size() == 4 && (is_cold || (means.rows() == 2 && means.cols() == rows.cols())),
          "the state does not fit the rows");
  if (rows.rows() == 0) return {means, numbers};
  if (is_cold) means.setZero(2, rows.cols());
  Doubt<double> doubt{numbers[0], numbers[1], numbers[2], numbers[3]};
  const ScopedFloatFlags flags(float_flags() | kFlushSubnormals);
  whiten(rows, kalman_gains(time, std::make_from_tuple<Noise>(noise), doubt, is_cold), means);
  return {means, Eigen::Vector4d(doubt.time, doubt.level, doubt.covariance, doubt.lingering)};
}

Vector judge_noises(const VectorView& residuals, const VectorView& time, const VectorView& weights,
                    const std::vector<NoiseParts>& candidates) {
  require(time.size() > 0 && residuals.size() == time.size() && weights.size() == time.size(),
          "there must be residuals, with a time and a weight for each");
  std::vector<Noise> noises;
  for (const NoiseParts& parts : candidates) noises.push_back(std::make_from_tuple<Noise>(parts));
  const ScopedFloatFlags flags(float_flags() | kFlushSubnormals);
  return noise_misfits(residuals, time, weights, noises);
}

Vector judge_dynamics(const MatrixView& u, const VectorView& time, const VectorView& outcome,
                      const Indices& used, const VectorView& scales, const Terms& terms,
                      const MatrixView& dead_times, const MatrixView& time_constants,
                      NoiseParts noise, int threads) {
  check_terms(terms, u.cols());
  require(u.rows() > 0 && time.size() == u.rows() && outcome.size() == u.rows(),
          "u must have rows, and time and outcome a value for each");
  require(scales.size() == used.size() && (used.array() >= 0 && used.array() < u.rows()).all() &&
              std::adjacent_find(used.begin(), used.end(), std::greater_equal()) == used.end(),
          "used must rise through the rows, with a scale for each");
  require(dead_times.cols() == u.cols() && time_constants.cols() == terms.rows() &&
              dead_times.rows() == time_constants.rows() && dead_times.rows() > 0 &&
              dead_times.allFinite(),
          "the filters do not fit the terms");
  const ScopedFloatFlags flags(float_flags() | kFlushSubnormals);
  return dynamics_misfits({u, time, outcome, used, scales}, terms, dead_times, time_constants,
                          std::make_from_tuple<Noise>(noise), threads);
}

void require_square(const MatrixView& a, Index size) {
  require(size > 0 && a.rows() == size && a.cols() == size,
          "the matrix must be square, with a row for each weight");
}

}  // namespace

void bind_basis(py::module_& module) {
  module.attr("DEGREES") = kDegrees;
  module.attr("LONGEST_DELAY") = kLongestDelay;
  module.attr("INPUT_REACH") = kInputReach;
  module.def("lagged_features", &features, "u"_a, "time"_a, "first"_a, "terms"_a, "dead_time"_a,
             "time_constant"_a, "last"_a, "outcome"_a = Vector(), "threads"_a = 1, WithoutGil());
  module.def("whiten", &whiten_rows, "rows"_a, "time"_a, "noise"_a, "means"_a, "numbers"_a,
             WithoutGil());
  module.def("noise_misfits", &judge_noises, "residuals"_a, "time"_a, "weights"_a, "noises"_a,
             WithoutGil());
  module.def("dynamics_misfits", &judge_dynamics, "u"_a, "time"_a, "outcome"_a, "used"_a,
             "scales"_a, "terms"_a, "dead_times"_a, "time_constants"_a, "noise"_a, "threads"_a,
             WithoutGil());
  module.def("trailing_means", &trailing_means, "values"_a, "rate"_a, "start"_a);

  module.def("gram", &large_gram, "rows"_a, "rounded"_a = false, "threads"_a = 1, WithoutGil());
  module.def(
      "weighted_sums",
      [](const MatrixView& rows, const VectorView& weights) {
        require(rows.cols() == weights.size(), "there must be a weight for each column");
        return weighted_sums(rows, weights);
      },
      "rows"_a, "weights"_a);
  module.def(
      "cross_products",
      [](const MatrixView& a, const MatrixView& b) {
        require(a.rows() == b.rows(), "a and b must have the same rows");
        return cross_products(a, b);
      },
      "a"_a, "b"_a, WithoutGil());
  module.def(
      "covariance_root",
      [](const Matrix& covariance) {
        require_square(covariance, covariance.rows());
        return covariance_root(covariance);
      },
      "covariance"_a, WithoutGil());
  module.def(
      "posterior_covariance",
      [](const MatrixView& precision, const Vector& variances, int threads) {
        require_square(precision, variances.size());
        return posterior_covariance(precision, variances, threads);
      },
      "precision"_a, "variances"_a, "threads"_a, WithoutGil());
  module.def(
      "posterior_mean",
      [](const MatrixView& precision, const Vector& variances, const Vector& lean) {
        require_square(precision, variances.size());
        require_square(precision, lean.size());
        return posterior_mean(precision, variances, lean);
      },
      "precision"_a, "variances"_a, "lean"_a, WithoutGil());
  module.def(
      "explained",
      [](const MatrixView& precision, const Vector& variances, const MatrixView& columns,
         int threads) {
        require_square(precision, variances.size());
        require_square(precision, columns.cols());
        return explained(precision, variances, columns, threads);
      },
      "precision"_a, "variances"_a, "columns"_a, "threads"_a = 1, WithoutGil());
}

}  // namespace gemcore
