// The classifier's state arrives as tuples of arrays, which are changed in place and so are never
// converted. A member crosses to Python as a capsule, which keeps its arrays alive.
#pragma once

#include "bindings/arrays.hpp"
#include "gemcore/classify/ensemble.hpp"

namespace gemcore {

using RecentRowsState = std::tuple<Array<double>, Array<float>, Array<std::int32_t>, Array<float>,
                                   Array<bool>, Array<double>>;

inline void export_constants(py::module_& module,
                             std::initializer_list<std::pair<const char*, Index>> constants) {
  for (const auto& [name, value] : constants) module.attr(name) = value;
}

RecentRows recent_rows_of(RecentRowsState& state, Index classes);

// For rows of `width` inputs and `classes` classes.
py::capsule member_capsule(Member member, Index width, Index classes, py::object arrays);

}  // namespace gemcore
