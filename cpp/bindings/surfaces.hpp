// Surfaces to and from Python, where they are objects with one attribute per field.
#pragma once

#include <pybind11/typing.h>

#include <optional>

#include "bindings/bindings.hpp"
#include "gemcore/surface.hpp"

namespace gemcore {

using Fields = py::typing::Dict<py::str, py::object>;
using Objects = std::vector<py::object>;

py::object field(py::handle object, const char* literal);
Vector vector_field(py::handle object, const char* name);
Matrix matrix_field(py::handle object, const char* name);

Warp warp_from(const Vector& numbers);
Vector numbers_of(const Warp& warp);

// Checks that the parts agree in shape, and that the surface reads at most `columns` inputs.
Surface surface_from(py::handle object, Index columns);
std::optional<Surface> optional_surface_from(py::handle object, Index columns);

Blend blend_from(py::handle object, Index columns);

Fields fields_of(const Surface& surface);

}  // namespace gemcore
