#include "bindings/mean_functions.hpp"
#include "gemcore/envelope/bowls.hpp"
#include "gemcore/envelope/envelope.hpp"
#include "gemcore/gp/gaussian_process.hpp"

namespace gemcore {
namespace {

std::optional<Hyperparameters> hyperparameters_from(const py::object& object) {
  if (object.is_none()) return std::nullopt;
  Hyperparameters hyperparameters{vector_field(object, "variances"),
                                  vector_field(object, "lengths"), vector_field(object, "steps"),
                                  warp_from(vector_field(object, "warp"))};
  require(hyperparameters.variances.size() == kParts &&
              hyperparameters.steps.size() == hyperparameters.lengths.size(),
          "the parts of the hyperparameters disagree in shape");
  return hyperparameters;
}

Fields fit_process(const MatrixView& x, const VectorView& y, const VectorView& expected,
                   const VectorView& age, const VectorView& source, const VectorView& staleness,
                   const VectorView& count, const py::object& start, int iterations,
                   bool seek_ripples, int threads) {
  const Index n = x.rows();
  require(x.size() > 0 && y.size() == n && expected.size() == n && age.size() == n &&
              source.size() == n && staleness.size() == n && count.size() == n,
          "x must have rows, and the other arrays one value for each");
  const std::optional<Hyperparameters> hyperparameters = hyperparameters_from(start);
  GaussianProcessFit fit = without_gil([&] {
    return fit_gaussian_process({x, y, expected, age, source, staleness, count}, hyperparameters,
                                iterations, seek_ripples, threads);
  });
  const py::dict next("variances"_a = fit.next.variances, "lengths"_a = fit.next.lengths,
                      "steps"_a = fit.next.steps, "warp"_a = numbers_of(fit.next.warp));
  return py::dict(
      "function"_a = fields_of(fit.fitted.function), "held_out"_a = fit.fitted.held_out,
      "hyperparameters"_a = next, "variances"_a = fit.variances,
      "drift_per_row"_a = (fit.variances[kLevelDrift] + fit.variances[kShapeDrift]) / kDriftRows,
      "noise"_a = fit.noise, "unit"_a = fit.unit, "flexibility"_a = fit.flexibility,
      "factor"_a = std::move(fit.factor), "outliers"_a = fit.outliers);
}

MeanFunction process_from(const py::object& object, const VectorView& variances,
                          const MatrixView& factor, Index columns) {
  MeanFunction function = function_from(object, columns);
  const Index n = function.centres.rows();
  require(n > 0 && variances.size() == kParts && factor.rows() == n && factor.cols() == n,
          "the parts of a Gaussian process disagree in shape");
  return function;
}

Vector process_std(const py::object& object, const VectorView& variances, const MatrixView& factor,
                   const MatrixView& x, int threads) {
  const MeanFunction function = process_from(object, variances, factor, x.cols());
  return without_gil([&] { return gaussian_process_std(function, variances, factor, x, threads); });
}

Matrix process_covariance(const py::object& object, const VectorView& variances,
                          const MatrixView& factor, const MatrixView& x) {
  require(x.rows() > 0, "there are no points");
  const MeanFunction function = process_from(object, variances, factor, x.cols());
  return without_gil([&] { return gaussian_process_covariance(function, variances, factor, x); });
}

std::tuple<Fields, Matrix, Vector> fit_envelope(const MatrixView& x, const VectorView& y,
                                                const VectorView& units, const py::object& previous,
                                                int attempts, std::uint64_t seed) {
  require(x.cols() > 0 && x.rows() >= rows_per_bowl(x.cols()), "there are too few rows for a bowl");
  require(y.size() == x.rows() && units.size() == x.cols(), "y and units must match x");
  const std::optional<MeanFunction> start = optional_function_from(previous, x.cols());
  require(!start || start->bowls.rows() > 0, "the previous mean function has no bowls");
  const BowlFit fit = without_gil([&] { return fit_bowls(x, y, units, start, attempts, seed); });
  return {fields_of(fit.function), fit.bottoms, fit.std_error};
}

}  // namespace

void bind_surrogates(py::module_& module) {
  module.attr("VARIANCE_PARTS") = Index{kParts};
  module.attr("FIRST_DRIFT_PART") = Index{kLevelDrift};
  module.attr("WANDER_PART") = Index{kWander};
  module.attr("DRIFT_ROWS") = kDriftRows;
  module.def("fit_gaussian_process", &fit_process, "x"_a, "y"_a, "expected"_a, "age"_a, "source"_a,
             "staleness"_a, "count"_a, "start"_a, "iterations"_a, "seek_ripples"_a, "threads"_a);
  module.def("gaussian_process_std", &process_std, "function"_a, "variances"_a, "factor"_a, "x"_a,
             "threads"_a);
  module.def("gaussian_process_covariance", &process_covariance, "function"_a, "variances"_a,
             "factor"_a, "x"_a);
  module.def("has_ties", [](const VectorView& y) { return y.size() > 0 && has_ties(y); }, "y"_a);
  module.def("rows_per_bowl", &rows_per_bowl, "dimension"_a);
  module.def("fit_bowls", &fit_envelope, "x"_a, "y"_a, "units"_a, "previous"_a, "attempts"_a,
             "seed"_a);
}

}  // namespace gemcore
