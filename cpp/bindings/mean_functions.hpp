// Mean functions to and from Python, where they are objects with one attribute per field.
#pragma once

#include <pybind11/typing.h>

#include <optional>

#include "bindings/bindings.hpp"
#include "gemcore/regress/mean_function.hpp"

namespace gemcore {

using Fields = py::typing::Dict<py::str, py::object>;
using Objects = std::vector<py::object>;

py::object field(py::handle object, const char* literal);
Vector vector_field(py::handle object, const char* name);
Matrix matrix_field(py::handle object, const char* name);

void check_terms(const Terms& terms, Index inputs);

Warp warp_from(const Vector& numbers);
Vector numbers_of(const Warp& warp);

// Checks that the parts agree in shape, and that the mean function reads at most `columns` inputs.
MeanFunction function_from(py::handle object, Index columns);
std::optional<MeanFunction> optional_function_from(py::handle object, Index columns);

WeightedMean weighted_mean_from(py::handle object, Index columns);

Fields fields_of(const MeanFunction& function);

}  // namespace gemcore
