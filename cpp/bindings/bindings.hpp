// What every bind_*.cpp needs. Release builds of Eigen check no shapes, so the bindings must.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <stdexcept>

#include "bindings/gil.hpp"
#include "gemcore/runtime/types.hpp"

namespace gemcore {

namespace py = pybind11;
using namespace py::literals;

// Raises ValueError.
inline void require(bool condition, const char* rule) {
  if (!condition) throw std::invalid_argument(rule);
}

}  // namespace gemcore
