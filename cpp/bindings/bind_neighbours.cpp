#include "bindings/members.hpp"
#include "gemcore/classify/neighbours.hpp"

namespace gemcore {
namespace {

using NeighbourState = std::tuple<Array<std::int16_t>, Array<Index>, Array<float>>;

Neighbours neighbours_of(NeighbourState& state, Index width) {
  auto& [points, features, stretch] = state;
  require(
      features.size() <= kMaxNeighbourFeatures && stretch.size() == features.size() &&
          has_shape(points, {kNeighbourRows / kNeighbourTile, features.size() + 1, kNeighbourTile}),
      "the neighbours' arrays do not fit together");
  return {points.mutable_data(), span_within(features, 0, width - 1, "a feature is out of range"),
          stretch.data()};
}

py::capsule neighbours_member(NeighbourState state, Index reach, Index width, Index classes) {
  require(reach > 0, "reach must be positive");
  const Member member{kNeighbourOpinions, 0,
                      std::bind_front(run_neighbours, neighbours_of(state, width), reach)};
  return member_capsule(member, width, classes, py::cast(state));
}

}  // namespace

void bind_neighbours(py::module_& module) {
  module.attr("NEIGHBOUR_ROWS") = kNeighbourRows;
  module.attr("NEIGHBOUR_TILE") = kNeighbourTile;
  module.def("neighbours_member", &neighbours_member, "neighbours"_a.noconvert(), "reach"_a,
             "width"_a, "classes"_a);
  module.def(
      "index_neighbours",
      [](NeighbourState state, RecentRowsState memory_state, Index time) {
        const RecentRows memory = recent_rows_of(memory_state, 1);
        const Neighbours neighbours = neighbours_of(state, memory.width);
        require(time >= 0 && memory.rows, "there are no rows at that time");
        require(neighbours.features.empty() || memory.capacity >= kNeighbourTile,
                "the memory is too small");
        const ReleasedGil release;
        index_neighbours(neighbours, memory, time);
      },
      "neighbours"_a.noconvert(), "memory"_a.noconvert(), "time"_a);
}

}  // namespace gemcore
