// NumPy arrays as plain memory, for bindings that are called once for each row of a stream.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "bindings/bindings.hpp"

namespace gemcore {

template <class Scalar>
using Array = py::array_t<Scalar, py::array::c_style>;

// Quicker than pybind11's own conversion when there is nothing to convert.
template <class Scalar>
Array<Scalar> as_array(py::handle values) {
  if (Array<Scalar>::check_(values)) return py::reinterpret_borrow<Array<Scalar>>(values);
  return values.cast<Array<Scalar>>();
}

// NumPy lets go of the GIL to copy or convert a large array, and at exit may not get it back. These
// two are for under a HeldGil, where that would abort the process.
template <class Scalar>
Array<Scalar> copied(const Scalar* values, py::array::ShapeContainer shape) {
  Array<Scalar> array(std::move(shape));
  std::copy_n(values, array.size(), array.mutable_data());
  return array;
}

template <class Scalar>
Array<Scalar> returned_array(const py::object& values) {
  if (Array<Scalar>::check_(values)) return py::reinterpret_borrow<Array<Scalar>>(values);
  return call_python(py::module_::import("numpy").attr("ascontiguousarray"), values,
                     py::dtype::of<Scalar>());
}

inline bool has_shape(const py::array& array, std::initializer_list<Index> shape) {
  return std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim());
}

inline std::span<const Index> span_within(const Array<Index>& array, Index low, Index high,
                                          const char* rule) {
  const std::span<const Index> values(array.data(), array.size());
  for (const Index value : values) require(low <= value && value <= high, rule);
  return values;
}

}  // namespace gemcore
