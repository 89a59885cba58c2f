#include "bindings/bindings.hpp"
#include "gemcore/search/goa.hpp"

namespace gemcore {
namespace {

void check_swarm(const MatrixView& positions, Index dimension) {
  require(positions.size() > 0, "positions must not be empty");
  require(positions.cols() == dimension, "best must have one value for each column of positions");
}

}  // namespace

void bind_goa(py::module_& module) {
  module.def(
      "goa_move",
      [](const MatrixView& positions, const VectorView& best, double attraction, double amplitude,
         double length, int threads) {
        check_swarm(positions, best.size());
        return goa_move(positions, best, attraction, {amplitude, length}, threads);
      },
      "positions"_a, "best"_a, "attraction"_a, "amplitude"_a, "length"_a, "threads"_a,
      WithoutGil());
  module.def(
      "dgoa_move",
      [](const MatrixView& positions, const VectorView& best, double step, double attraction,
         double amplitude, double length, int threads) {
        check_swarm(positions, best.size());
        return dgoa_move(positions, best, step, attraction, {amplitude, length}, threads);
      },
      "positions"_a, "best"_a, "step"_a, "attraction"_a, "amplitude"_a, "length"_a, "threads"_a,
      WithoutGil());
}

}  // namespace gemcore
