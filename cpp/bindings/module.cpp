#include "bindings/bindings.hpp"

namespace gemcore {

// One per bind_*.cpp.
void bind_classifier(py::module_& module);
void bind_evolution(py::module_& module);
void bind_goa(py::module_& module);
void bind_runtime(py::module_& module);

}  // namespace gemcore

PYBIND11_MODULE(GEMCORE_MODULE, module) {
  using namespace gemcore;
  bind_runtime(module);
  bind_classifier(module);
  bind_evolution(module);
  bind_goa(module);
}
