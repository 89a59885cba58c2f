#include "bindings/bindings.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {

void bind_runtime(py::module_& module) {
  initialise_runtime([] {
    const HeldGil gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
  module.def("thread_limit", &thread_limit);
}

}  // namespace gemcore
