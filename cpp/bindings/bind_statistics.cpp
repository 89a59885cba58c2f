// Statistics of a few hundred numbers, on which NumPy would spend most of its time in dispatch.
#include "bindings/bindings.hpp"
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
  Matrix rows(5, x.cols());
  rows << columns.low.transpose(), columns.high.transpose(), columns.mean.transpose(),
      columns.spread.transpose(), columns.count.transpose();
  return rows;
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

  module.def("summarise_columns", &summarise_columns, "x"_a);
  module.def("row_keys", &row_keys, "x"_a);
  module.def("find_repeats", &find_repeats, "keys"_a);
}

}  // namespace gemcore
