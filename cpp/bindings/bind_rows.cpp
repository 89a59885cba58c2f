// Quick looks at users' rows, where Python would be slow.
#include <pybind11/typing.h>

#include <array>
#include <cmath>
#include <limits>

#include "bindings/arrays.hpp"
#include "gemcore/classify/scaling.hpp"

namespace gemcore {
namespace {

using AnyDict = py::typing::Dict<py::object, py::object>;

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
constexpr double kUnfamiliar = std::numeric_limits<double>::infinity();

// Null if the key is absent or cannot be hashed.
py::object look_up(py::handle dict, py::handle key) {
  PyObject* value = nullptr;
  if (PyDict_GetItemRef(dict.ptr(), key.ptr(), &value) < 0) PyErr_Clear();
  return py::reinterpret_steal<py::object>(value);
}

double as_number(py::handle value) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AS_DOUBLE(value.ptr());
  if (PySequence_Check(value.ptr())) return kUnfamiliar;
  const double number = PyFloat_AsDouble(value.ptr());
  if (number != -1 || !PyErr_Occurred()) return number;
  PyErr_Clear();
  return kUnfamiliar;
}

// The inputs of a dict row and how many columns have a value; None if anything in it is new or odd.
std::optional<std::pair<Array<double>, Index>> read_dict_row(const AnyDict& row,
                                                             const AnyDict& columns,
                                                             const AnyDict& levels, Index width) {
  Array<double> inputs({Index{1}, width});
  double* values = inputs.mutable_data();
  std::fill_n(values, width, kMissing);
  const bool has_levels = !levels.empty();
  Index present = 0;
  for (const auto& [name, value] : row) {
    py::object input = look_up(columns, name);
    if (!input) return std::nullopt;
    if (value.is_none()) continue;
    const py::object column_levels = has_levels ? look_up(levels, name) : py::object();
    if (column_levels) input = look_up(column_levels, value);
    const double number = column_levels ? 1 : as_number(value);
    if (!input || std::isinf(number)) return std::nullopt;
    const Index position = PyLong_AsSsize_t(input.ptr());
    require(0 <= position && position < width, "an input is out of range");
    values[position] = number;
    present += !std::isnan(number);
  }
  return std::pair(inputs, present);
}

// The different objects of a list, in order, and which of them each item is. Equal items are mostly
// one object, which is then known by its address, with no hashing.
std::pair<py::typing::List<py::object>, Array<Index>> factorize(
    const py::typing::List<py::object>& items) {
  py::dict places;
  py::list distinct;
  std::array<std::pair<py::object, Index>, 64> known;
  const Index count = PyList_GET_SIZE(items.ptr());
  Array<Index> codes(count);
  Index* code = codes.mutable_data();
  for (Index i = 0; i < count; ++i) {
    require(i < PyList_GET_SIZE(items.ptr()), "the list changed while it was read");
    PyObject* item = PyList_GET_ITEM(items.ptr(), i);
    auto& last = known[reinterpret_cast<std::uintptr_t>(item) * 0x9E3779B97F4A7C15ULL >> 58];
    if (last.first.ptr() != item) {
      last.first = py::reinterpret_borrow<py::object>(item);
      if (PyObject* place = PyDict_GetItemWithError(places.ptr(), item)) {
        last.second = PyLong_AsSsize_t(place);
      } else {
        if (PyErr_Occurred()) throw py::error_already_set();
        places[last.first] = last.second = PyList_GET_SIZE(distinct.ptr());
        distinct.append(last.first);
      }
    }
    code[i] = last.second;
  }
  return {distinct, codes};
}

Index count_missing(py::handle any_values) {
  const auto values = as_array<double>(any_values);
  return count_missing_values({values.data(), static_cast<std::size_t>(values.size())});
}

// Whether `values` is one row of `width` finite doubles, which the core can read as it is.
bool is_plain_row(py::handle values, Index width) {
  if (!Array<double>::check_(values)) return false;
  const auto row = py::reinterpret_borrow<Array<double>>(values);
  return row.ndim() == 2 && row.shape(0) == 1 && row.shape(1) == width &&
         reinterpret_cast<std::uintptr_t>(row.py::array::data()) % alignof(double) == 0 &&
         count_missing_values({row.data(), static_cast<std::size_t>(width)}) == 0;
}

// Ignores NaN.
double largest_size(py::handle any_values) {
  const auto values = as_array<double>(any_values);
  return largest_magnitude({values.data(), static_cast<std::size_t>(values.size())});
}

}  // namespace

void bind_rows(py::module_& module) {
  module.def("read_dict_row", &read_dict_row, "row"_a, "columns"_a, "levels"_a, "width"_a);
  module.def("factorize", &factorize, "items"_a);
  module.def("largest_size", &largest_size, "values"_a);
  module.def("is_plain_row", &is_plain_row, "values"_a, "width"_a);
  module.def("count_missing", &count_missing, "values"_a);
}

}  // namespace gemcore
