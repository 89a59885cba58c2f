#include "bindings/mean_functions.hpp"
#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/rbf/kmeans.hpp"
#include "gemcore/rbf/meta.hpp"
#include "gemcore/rbf/rbf.hpp"

namespace gemcore {
namespace {

void require_rows(const MatrixView& x, const VectorView& y) {
  require(x.size() > 0 && x.rows() == y.size(), "x must have rows, and y one value for each");
}

void require_network(const MatrixView& points, const MatrixView& centres,
                     const VectorView& sharpness) {
  require(points.cols() == centres.cols(), "points and centres must have the same columns");
  require(sharpness.size() == centres.rows(), "there must be one sharpness per centre");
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

  // The network's kernels, one by one, so that each can be checked against NumPy.
  module.def(
      "activations",
      [](const MatrixView& points, const MatrixView& centres, const VectorView& sharpness) {
        require_network(points, centres, sharpness);
        return activations(points, centres, sharpness);
      },
      "points"_a, "centres"_a, "sharpness"_a);
  module.def(
      "neighbour_sharpness",
      [](const MatrixView& centres, Index neighbours, double factor) {
        require(neighbours >= 1, "neighbours must be at least 1");
        return neighbour_sharpness(centres, neighbours, factor);
      },
      "centres"_a, "neighbours"_a, "factor"_a);
  module.def(
      "kmeans",
      [](const MatrixView& points, Index count, int iterations, std::uint64_t seed) {
        require(count >= 1 && count <= points.rows(), "count must be from 1 to the number of rows");
        Random random(seed);
        return kmeans(points, count, Matrix(), iterations, random);
      },
      "points"_a, "count"_a, "iterations"_a, "seed"_a);
  module.def(
      "least_squares",
      [](const MatrixView& a, const VectorView& y, double ridge) {
        require_rows(a, y);
        return ridge > 0 ? ridge_solve(a, y, ridge) : pseudo_inverse_solve(a, y);
      },
      "a"_a, "y"_a, "ridge"_a);
  module.def(
      "centre_gradient",
      [](const MatrixView& points, const VectorView& y, const Matrix& centres,
         const Vector& sharpness, const Vector& weights) {
        require_rows(points, y);
        require_network(points, centres, sharpness);
        require(weights.size() == centres.rows(), "there must be one weight per centre");
        const Matrix values = activations(points, centres, sharpness);
        return centre_gradient({centres, sharpness, weights, 0, values}, points, y);
      },
      "points"_a, "y"_a, "centres"_a, "sharpness"_a, "weights"_a);
}

}  // namespace gemcore
