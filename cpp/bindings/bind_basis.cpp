#include "bindings/mean_functions.hpp"
#include "gemcore/basis/filters.hpp"
#include "gemcore/linalg/cholesky.hpp"
#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/runtime/floating_point.hpp"
#include "gemcore/runtime/parallel.hpp"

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

// The state is its means, and its four numbers. Gives the sum of logarithms, then the new state.
std::tuple<double, Matrix, Vector> whiten_rows(MatrixRef rows, const VectorView& time,
                                               std::tuple<double, double, double, double> parts,
                                               const Matrix& means, const Vector& numbers) {
  const auto noise = std::make_from_tuple<Noise>(parts);
  require(time.size() == rows.rows(), "time must have a value for each row");
  require(numbers.size() == 4 &&
              (means.size() == 0 || (means.rows() == 2 && means.cols() == rows.cols())),
          "the state does not fit the rows");
  NoiseState state{means, numbers[0], numbers[1], numbers[2], numbers[3]};
  const ScopedFloatFlags flags(float_flags() | kFlushSubnormals);
  const double log_sum = whiten(rows, time, noise, state);
  return {log_sum, state.means,
          Eigen::Vector4d(state.time, state.level_variance, state.covariance,
                          state.lingering_variance)};
}

// For each row of `dead_times` and `time_constants`.
std::vector<Matrix> sums_by_dynamics(const MatrixView& u, const VectorView& time,
                                     const VectorView& outcome, const Indices& used,
                                     const VectorView& scales, const Terms& terms,
                                     const MatrixView& dead_times, const MatrixView& time_constants,
                                     std::tuple<double, double, double, double> noise,
                                     int threads) {
  check_terms(terms, u.cols());
  require(time.size() == u.rows() && outcome.size() == u.rows(), "time and outcome must fit u");
  require(scales.size() == used.size() && (used.array() >= 0 && used.array() < u.rows()).all() &&
              std::adjacent_find(used.begin(), used.end(), std::greater_equal()) == used.end(),
          "used must rise through the rows, with a scale for each");
  require(dead_times.cols() == u.cols() && time_constants.cols() == terms.rows() &&
              dead_times.rows() == time_constants.rows(),
          "the filters do not fit the terms");
  std::vector<Matrix> sums(dead_times.rows());
  const double seconds = 1e-9 * static_cast<double>(dead_times.rows() * u.rows() * terms.rows());
  parallel_for(dead_times.rows(), seconds, threads, [&](Index k) {
    sums[k] = whitened_sums({u, time, outcome, used, scales}, terms, dead_times.row(k),
                            time_constants.row(k), std::make_from_tuple<Noise>(noise));
  });
  return sums;
}

Vector weighted_sums(const MatrixView& rows, const VectorView& weights) {
  require(rows.cols() == weights.size(), "there must be a weight for each column");
  return rows * weights;
}

// Of a + floor * I. Rounding can leave `a` slightly indefinite, which a larger ridge mends.
Matrix factor_of(const Matrix& a, double floor) {
  require(a.rows() == a.cols() && a.size() > 0, "the matrix must be square");
  for (double ridge = 1e-14; ridge < 1e3; ridge *= 100) {
    Matrix factor = a;
    factor.diagonal().array() += floor + ridge * a.diagonal().cwiseAbs().maxCoeff();
    if (factorise(factor)) return factor;
  }
  throw std::domain_error("a covariance cannot be factorised");
}

// For the precision that rows give and prior `variances`: the posterior covariance, and the
// logarithm of how much the rows shrink its determinant.
std::pair<Matrix, double> posterior_covariance(const MatrixView& precision, const Vector& variances,
                                               int threads) {
  require(precision.rows() == variances.size() && precision.cols() == variances.size(),
          "precision must be square, with a row for each variance");
  const Vector roots = variances.cwiseSqrt();
  const Matrix factor = factor_of(roots.asDiagonal() * precision * roots.asDiagonal(), 1);
  return {roots.asDiagonal() * invert_factored(factor, threads) * roots.asDiagonal(),
          2 * factor.diagonal().array().log().sum()};
}

// columns * covariance * columns', for that posterior covariance. Through the factor it is exact
// enough to be subtracted from something of its own size.
Matrix explained(const MatrixView& precision, const Vector& variances, const MatrixView& columns) {
  require(precision.rows() == variances.size() && precision.cols() == variances.size() &&
              columns.cols() == variances.size(),
          "precision, variances and columns must fit together");
  const Vector roots = variances.cwiseSqrt();
  Matrix whitened = columns * roots.asDiagonal();
  solve_lower(factor_of(roots.asDiagonal() * precision * roots.asDiagonal(), 1), whitened);
  return gram(Matrix(whitened.transpose()));
}

// The R for which R'R is `covariance`.
Matrix covariance_root(const Matrix& covariance) {
  return factor_of(covariance, 1e-300).triangularView<Eigen::Upper>();
}

}  // namespace

void bind_basis(py::module_& module) {
  module.attr("DEGREES") = kDegrees;
  module.attr("INPUT_REACH") = kInputReach;
  module.def("lagged_features", &features, "u"_a, "time"_a, "first"_a, "terms"_a, "dead_time"_a,
             "time_constant"_a, "last"_a, "outcome"_a = Vector(), "threads"_a = 1, WithoutGil());
  module.def("whiten", &whiten_rows, "rows"_a, "time"_a, "noise"_a, "means"_a, "numbers"_a,
             WithoutGil());
  module.def("whitened_sums", &sums_by_dynamics, "u"_a, "time"_a, "outcome"_a, "used"_a, "scales"_a,
             "terms"_a, "dead_times"_a, "time_constants"_a, "noise"_a, "threads"_a, WithoutGil());
  module.def("weighted_sums", &weighted_sums, "rows"_a, "weights"_a);
  module.def("trailing_means", &trailing_means, "values"_a, "rate"_a, "start"_a);
  module.def("covariance_root", &covariance_root, "covariance"_a, WithoutGil());
  module.def("explained", &explained, "precision"_a, "variances"_a, "columns"_a, WithoutGil());
  module.def("gram", &gram, "rows"_a, "threads"_a = 1, WithoutGil());
  module.def(
      "cross_products",
      [](const MatrixView& a, const MatrixView& b) {
        require(a.rows() == b.rows(), "a and b must have the same rows");
        return cross_products(a, b);
      },
      "a"_a, "b"_a, WithoutGil());
  module.def("posterior_covariance", &posterior_covariance, "precision"_a, "variances"_a,
             "threads"_a, WithoutGil());
}

}  // namespace gemcore
