#include "bindings/bindings.hpp"

namespace gemcore {

// One per bind_*.cpp.
void bind_basis(py::module_& module);
void bind_classifier(py::module_& module);
void bind_evolution(py::module_& module);
void bind_goa(py::module_& module);
void bind_forecast(py::module_& module);
void bind_mlp(py::module_& module);
void bind_neighbours(py::module_& module);
void bind_tokens(py::module_& module);
void bind_trees(py::module_& module);
void bind_rows(py::module_& module);
void bind_runtime(py::module_& module);
void bind_scaling(py::module_& module);
void bind_statistics(py::module_& module);
void bind_mean_function(py::module_& module);
void bind_rbf(py::module_& module);
void bind_surrogates(py::module_& module);
void bind_islands(py::module_& module);

}  // namespace gemcore

PYBIND11_MODULE(GEMCORE_MODULE, module) {
  using namespace gemcore;
  bind_runtime(module);
  bind_classifier(module);
  bind_mlp(module);
  bind_neighbours(module);
  bind_tokens(module);
  bind_trees(module);
  bind_rows(module);
  bind_scaling(module);
  bind_evolution(module);
  bind_statistics(module);
  bind_mean_function(module);
  bind_rbf(module);
  bind_surrogates(module);
  bind_islands(module);
  bind_goa(module);
  bind_basis(module);
  bind_forecast(module);
}
