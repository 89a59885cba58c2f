// Statistics of a few hundred numbers, on which NumPy would spend most of its time in dispatch.
#include "bindings/bindings.hpp"
#include "gemcore/stats/change.hpp"
#include "gemcore/stats/outliers.hpp"
#include "gemcore/stats/points.hpp"
#include "gemcore/stats/repeats.hpp"
#include "gemcore/stats/residuals.hpp"

namespace gemcore {
namespace {

const Vector& not_empty(const Vector& errors) {
  require(errors.size() > 0, "there must be at least one error");
  return errors;
}

Matrix summarise_columns(const MatrixView& x) {
  const ColumnSummary columns(x);
  Matrix rows(6, x.cols());
  rows << columns.low.transpose(), columns.high.transpose(), columns.mean.transpose(),
      columns.spread.transpose(), columns.count.transpose(),
      inverse_spread(columns.spread, columns.mean).transpose();
  return rows;
}

std::optional<std::pair<double, Index>> change(const VectorView& errors, const VectorView& spreads,
                                               const Eigen::Ref<const Indices>& numbers,
                                               Index since, const VectorView& stand_in,
                                               const MatrixView& inputs, Index clock) {
  require(spreads.size() == errors.size() && numbers.size() == errors.size(),
          "there must be a spread and a number for each error");
  return find_change({errors, spreads, numbers}, since, stand_in, inputs, clock);
}

}  // namespace

void bind_statistics(py::module_& module) {
  module.attr("LEAST_REFERENCE") = kLeastReference;
  module.def("error_rise", &error_rise, "errors"_a, "searched"_a);
  module.def(
      "error_tilt",
      [](const Vector& errors, const MatrixView& inputs, Index learned_from, double lingering) {
        require(inputs.rows() == errors.size(), "inputs must have a row for each error");
        return error_tilt(errors, inputs, learned_from, lingering);
      },
      "errors"_a, "inputs"_a, "learned_from"_a, "lingering"_a = 1.0);
  module.def(
      "first_break",
      [](const Vector& errors, const MatrixView& inputs, double alarm) {
        require(inputs.rows() == errors.size(), "inputs must have a row for each error");
        return first_break(errors, inputs, alarm);
      },
      "errors"_a, "inputs"_a, "alarm"_a);
  module.def("persistence", &persistence, "values"_a);
  module.def(
      "size_quantile",
      [](const Vector& errors, double share) { return size_quantile(not_empty(errors), share); },
      "errors"_a, "share"_a);
  module.def(
      "winsorised", [](const Vector& errors) { return winsorised(not_empty(errors)); }, "errors"_a);
  module.def(
      "root_losses",
      [](const MatrixView& mixes, const MatrixView& errors) {
        require(mixes.cols() == errors.rows(), "a mix must have a weight for each row of errors");
        return root_losses(mixes, errors);
      },
      "mixes"_a, "errors"_a);
  module.attr("HISTORY_ROWS") = kHistoryRows;
  module.def("find_change", &change, "errors"_a, "spreads"_a, "numbers"_a, "since"_a, "stand_in"_a,
             "inputs"_a, "clock"_a);

  module.def("without_outliers", &without_outliers, "y"_a);
  module.def(
      "ordinary_range",
      [](const VectorView& y) {
        const auto [low, high, below_gap] = ordinary_range(y);
        return std::tuple(low, high, below_gap);
      },
      "y"_a);
  module.def(
      "outside_ranges",
      [](const MatrixView& x, const MatrixView& known, double margin) {
        require(x.cols() == known.cols(), "x and known must have the same columns");
        return outside_ranges(x, known, margin);
      },
      "x"_a, "known"_a, "margin"_a);
  module.def("summarise_columns", &summarise_columns, "x"_a);
  module.def("row_keys", &row_keys, "x"_a);
  module.def("find_repeats", &find_repeats, "keys"_a);
}

}  // namespace gemcore
