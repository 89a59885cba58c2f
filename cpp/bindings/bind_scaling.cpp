#include "bindings/members.hpp"
#include "gemcore/classify/scaling.hpp"

namespace gemcore {
namespace {

void check_scaling(const MatrixView& rows, const MatrixView& table) {
  require(table.rows() == kScalingRows && table.cols() == rows.cols(),
          "scaling does not fit the rows");
}

MatrixF scale_rows(const MatrixView& rows, const Matrix& table) {
  check_scaling(rows, table);
  MatrixF scaled(rows.rows(), rows.cols() + 1);
  for (Index i = 0; i < rows.rows(); ++i)
    scale_row(table.data(), rows.cols(), rows.row(i).data(), scaled.row(i).data());
  return scaled;
}

}  // namespace

void bind_scaling(py::module_& module) {
  module.attr("SCALING_ROWS") = Index{kScalingRows};
  module.attr("SCALED_CLIP") = kClip;
  module.def(
      "ill_scaled",
      [](const Eigen::Ref<const MatrixF>& inputs, const Array<Index>& slots) {
        require(inputs.cols() > 0, "inputs must begin with the bias");
        return ill_scaled(inputs,
                          span_within(slots, 0, inputs.rows() - 1, "a slot is out of range"));
      },
      "inputs"_a, "slots"_a);
  module.def(
      "rescale",
      [](RecentRowsState state, const Array<Index>& columns, Index time) {
        const RecentRows recent = recent_rows_of(state, 1);
        require(recent.rows, "frozen rows cannot be scaled");
        rescale(recent.scaling, recent.width,
                span_within(columns, 0, recent.width - 1, "a column is out of range"),
                std::min(time, recent.capacity), recent.rows, recent.inputs);
      },
      "recent"_a.noconvert(), "columns"_a, "time"_a);
  module.def(
      "class_sums",
      [](RecentRowsState state, Index classes, const Array<Index>& slots) {
        const RecentRows recent = recent_rows_of(state, classes);
        require(recent.rows && classes > 0, "there are no rows");
        return class_sums(recent,
                          span_within(slots, 0, recent.capacity - 1, "a slot is out of range"));
      },
      "recent"_a.noconvert(), "classes"_a, "slots"_a);
  module.def("scale_rows", &scale_rows, "rows"_a, "scaling"_a, WithoutGil());
  module.def(
      "fit_scaling",
      [](const MatrixView& rows, Matrix table) {
        check_scaling(rows, table);
        fit_scaling(rows, table);
        return table;
      },
      "rows"_a, "scaling"_a, WithoutGil());
  module.def(
      "trailing_deviations",
      [](const MatrixView& rows, const VectorView& rates, MatrixRef averages) {
        require(averages.rows() == rates.size() && averages.cols() == rows.cols(),
                "averages must have a row for each rate and a column for each feature");
        return trailing_deviations(rows, rates, averages);
      },
      "rows"_a, "rates"_a, "averages"_a, WithoutGil());
}

}  // namespace gemcore
