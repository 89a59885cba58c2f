// What every bind_*.cpp needs. Release builds of Eigen check no shapes, so the bindings must.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <stdexcept>

#include "gemcore/types.hpp"

namespace gemcore {

namespace py = pybind11;
using namespace py::literals;

// Pass to `def` to release the GIL once the arguments are converted.
using WithoutGil = py::call_guard<py::gil_scoped_release>;

// For functions that must also touch Python objects.
template <class Work>
auto without_gil(Work work) {
  const py::gil_scoped_release release;
  return work();
}

// Raises ValueError.
inline void require(bool condition, const char* rule) {
  if (!condition) throw std::invalid_argument(rule);
}

}  // namespace gemcore
