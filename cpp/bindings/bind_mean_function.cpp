#include <unordered_map>

#include "bindings/arrays.hpp"
#include "bindings/mean_functions.hpp"

namespace gemcore {
namespace {

Array<double> array_field(py::handle object, const char* name, int dimensions) {
  const Array<double> array = as_array<double>(field(object, name));
  require(array.ndim() == dimensions, "a stored array has the wrong number of dimensions");
  return array;
}

bool absent_or(const Matrix& part, Index columns) {
  return part.rows() == 0 || part.cols() == columns;
}

}  // namespace

py::object field(py::handle object, const char* literal) {
  // Python would otherwise make and hash the name on every call. The GIL guards the table.
  static std::unordered_map<const char*, py::handle> names;
  py::handle& name = names[literal];
  if (!name) name = PyUnicode_InternFromString(literal);
  return py::getattr(object, name);
}

Vector vector_field(py::handle object, const char* name) {
  const Array<double> array = array_field(object, name, 1);
  return Eigen::Map<const Vector>(array.data(), array.shape(0));
}

Matrix matrix_field(py::handle object, const char* name) {
  const Array<double> array = array_field(object, name, 2);
  return Eigen::Map<const Matrix>(array.data(), array.shape(0), array.shape(1));
}

void check_terms(const Terms& terms, Index inputs) {
  require(terms.cols() == 2 && (terms.array() >= 0 && terms.array() < inputs * kDegrees).all(),
          "a term is out of range");
}

Warp warp_from(const Vector& numbers) {
  require(numbers.size() == 4, "a warp has four numbers");
  return {numbers[0], numbers[1], numbers[2], numbers[3]};
}

Vector numbers_of(const Warp& warp) {
  return Eigen::Vector4d(warp.low, warp.high, warp.bend, warp.power);
}

MeanFunction function_from(py::handle object, Index columns) {
  MeanFunction s{{vector_field(object, "shift"), vector_field(object, "scale")},
                 warp_from(vector_field(object, "warp")),
                 field(object, "offset").cast<double>(),
                 vector_field(object, "metric"),
                 matrix_field(object, "centres"),
                 vector_field(object, "sharpness"),
                 vector_field(object, "weights"),
                 matrix_field(object, "powers"),
                 matrix_field(object, "cross"),
                 matrix_field(object, "bowls")};
  const Index d = s.dimension(), count = s.centres.rows();
  require(d <= columns, "the points have fewer columns than the mean function");
  require(s.scaling.scale.size() == d && absent_or(s.centres, d) &&
              (count == 0 || s.metric.size() == d) && s.sharpness.size() == count &&
              s.weights.size() == count && absent_or(s.powers, d) && absent_or(s.cross, d) &&
              s.cross.rows() <= d && absent_or(s.bowls, d + 2),
          "the parts of a mean function disagree in shape");
  if (const py::object series = field(object, "series"); !series.is_none()) {
    s.series = {field(series, "terms").cast<Terms>(), vector_field(series, "coefficients"),
                matrix_field(series, "doubt"), field(series, "caution").cast<double>()};
    check_terms(s.series.terms, d);
    const Index count = s.series.terms.rows();
    require(s.series.coefficients.size() == count && absent_or(s.series.doubt, count),
            "the parts of a series disagree in shape");
  }
  return s;
}

std::optional<MeanFunction> optional_function_from(py::handle object, Index columns) {
  if (object.is_none()) return std::nullopt;
  return function_from(object, columns);
}

WeightedMean weighted_mean_from(py::handle object, Index d) {
  WeightedMean mixture{{}, vector_field(object, "weights")};
  for (const py::handle member : field(object, "members"))
    mixture.members.push_back(function_from(member, d));
  require(!mixture.members.empty() && mixture.weights.size() == std::ssize(mixture.members),
          "a weighted mean needs members, and a weight for each");
  return mixture;
}

Fields fields_of(const MeanFunction& s) {
  return py::dict("shift"_a = s.scaling.shift, "scale"_a = s.scaling.scale,
                  "warp"_a = numbers_of(s.warp), "offset"_a = s.offset, "metric"_a = s.metric,
                  "centres"_a = s.centres, "sharpness"_a = s.sharpness, "weights"_a = s.weights,
                  "powers"_a = s.powers, "cross"_a = s.cross, "bowls"_a = s.bowls);
}

void bind_mean_function(py::module_& module) {
  module.def(
      "evaluate_functions",
      [](const Objects& objects, const MatrixView& x, int threads, double tolerance) {
        std::vector<MeanFunction> functions;
        for (const py::handle object : objects)
          functions.push_back(function_from(object, x.cols()));
        const ReleasedGil release;
        Matrix y(std::ssize(functions), x.rows());
        for (Index m = 0; m < y.rows(); ++m) {
          functions[m].allow_rounding(tolerance);
          y.row(m) = functions[m].evaluate(x, threads);
        }
        return y;
      },
      "functions"_a, "x"_a, "threads"_a, "tolerance"_a = 0.0);
  module.def(
      "evaluate_weighted_mean",
      [](py::handle object, py::handle any_x, int threads, double tolerance) {
        const Array<double> x = as_array<double>(any_x);
        require(x.ndim() == 2, "x must be a matrix");
        WeightedMean mixture = weighted_mean_from(object, x.shape(1));
        for (MeanFunction& member : mixture.members) member.allow_rounding(tolerance);
        const Eigen::Map<const Matrix> rows(x.data(), x.shape(0), x.shape(1));
        const Vector y = without_gil([&] { return mixture.evaluate(rows, threads); });
        return Array<double>(y.size(), y.data());
      },
      "mean"_a, "x"_a, "threads"_a, "tolerance"_a = 0.0);
  module.def(
      "standardised", [](const MatrixView& x) { return InputScaling::standardising(x).apply(x); },
      "x"_a);
  module.def(
      "warp_slope",
      [](const Vector& warp, const VectorView& y) -> Vector { return warp_from(warp).slope(y); },
      "warp"_a, "y"_a);
  module.def(
      "nearest_distances",
      [](const MatrixView& points, const MatrixView& rows, bool skip_equal) -> Vector {
        require(points.cols() == rows.cols(), "points and rows must have the same columns");
        return nearest_distances(points, rows, skip_equal);
      },
      "points"_a, "rows"_a, "skip_equal"_a, WithoutGil());
}

}  // namespace gemcore
