// NumPy arrays as plain memory, for bindings that are called once for each row of a stream.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "bindings/bindings.hpp"

namespace gemcore {

template <class Scalar>
using Array = py::array_t<Scalar, py::array::c_style>;

// Takes whatever numbers a Python function returns.
template <class Scalar>
using Converted = py::array_t<Scalar, py::array::c_style | py::array::forcecast>;

// Quicker than pybind11's own conversion when there is nothing to convert.
template <class Scalar>
Array<Scalar> as_array(py::handle values) {
  if (Array<Scalar>::check_(values)) return py::reinterpret_borrow<Array<Scalar>>(values);
  return values.cast<Array<Scalar>>();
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
