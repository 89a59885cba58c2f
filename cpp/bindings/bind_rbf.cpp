#include "bindings/mean_functions.hpp"
#include "gemcore/rbf/meta.hpp"

namespace gemcore {
namespace {

void require_rows(const MatrixView& x, const VectorView& y) {
  require(x.size() > 0 && x.rows() == y.size(), "x must have rows, and y one value for each");
}

std::pair<Fields, Vector> fit_network(const MatrixView& x, const VectorView& y,
                                      const std::vector<std::pair<Matrix, Vector>>& related,
                                      const py::object& prior, Index centres, double ridge,
                                      double inner_rate, double meta_rate, bool residual,
                                      std::uint64_t seed) {
  require_rows(x, y);
  require(centres >= 1 && centres <= x.rows(), "centres must be from 1 to the number of rows");
  std::vector<Task> tasks;
  for (const auto& [inputs, outcomes] : related) {
    require_rows(inputs, outcomes);
    require(inputs.cols() == x.cols(), "every task must have the same columns");
    tasks.push_back({inputs, outcomes});
  }
  const std::optional<MeanFunction> start = optional_function_from(prior, x.cols());
  const Fitted fit = without_gil([&] {
    return fit_meta_network({x, y}, tasks, start, {centres, ridge, inner_rate, meta_rate, residual},
                            seed);
  });
  return {fields_of(fit.function), fit.held_out};
}

}  // namespace

void bind_rbf(py::module_& module) {
  module.def("fit_network", &fit_network, "x"_a, "y"_a, "related"_a, "prior"_a, "centres"_a,
             "ridge"_a, "inner_rate"_a, "meta_rate"_a, "residual"_a, "seed"_a);
}

}  // namespace gemcore
