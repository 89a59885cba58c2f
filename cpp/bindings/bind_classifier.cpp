// The classifier's state arrives as tuples of arrays, which are changed in place and so are never
// converted. One call serves a single row, so the checks here must stay cheap.
#include <bit>

#include "bindings/arrays.hpp"
#include "gemcore/committee.hpp"
#include "gemcore/scaling.hpp"

namespace gemcore {
namespace {

using ArchitectureState = std::tuple<Array<Index>, float, float, bool>;
using MemoryState = std::tuple<Array<double>, Array<float>, Array<std::int32_t>, Array<float>,
                               Array<bool>, Array<double>>;
using Plan = std::tuple<Index, Index, Index, std::uint32_t>;
using BlockState = std::tuple<ArchitectureState, Array<float>, Array<float>, Plan>;
using NeighbourState = std::tuple<Array<std::int16_t>, Array<Index>, Array<float>>;
using PoolState = std::tuple<Array<float>, Array<float>, Array<float>>;

constexpr Index kLargestSize = 1 << 20;

bool has_shape(const py::array& array, std::initializer_list<Index> shape) {
  return std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim());
}

Lanes* lanes_of(Array<float>& array) { return reinterpret_cast<Lanes*>(array.mutable_data()); }

Architecture architecture_of(const ArchitectureState& state) {
  const auto& [sizes, leak, input_gain, joined] = state;
  require(sizes.size() >= 3 && sizes.size() <= 100, "a network needs 1 to 98 hidden layers");
  require(*std::min_element(sizes.data() + 1, sizes.data() + sizes.size()) > 0, "a layer is empty");
  return {span_within(sizes, 0, kLargestSize, "a layer's size is out of range"), leak, input_gain,
          joined};
}

Memory memory_of(MemoryState& state, Index classes) {
  auto& [rows, inputs, labels, weights, mistakes, scaling] = state;
  const Index capacity = labels.size(), width = scaling.size() / kScalingRows;
  require(std::has_single_bit<std::size_t>(capacity) && capacity >= 8 &&
              weights.size() == capacity && mistakes.size() == capacity &&
              has_shape(rows, {capacity, width}) && has_shape(inputs, {capacity, width + 1}) &&
              has_shape(scaling, {kScalingRows, width}),
          "the memory's arrays do not fit together");
  return {rows.mutable_data(),
          inputs.mutable_data(),
          labels.mutable_data(),
          weights.mutable_data(),
          mistakes.mutable_data(),
          scaling.data(),
          capacity,
          width,
          classes};
}

Block block_of(BlockState& state) {
  auto& [shape, copies, traits, plan] = state;
  const auto [batch_size, replays, horizon, key] = plan;
  const Architecture architecture = architecture_of(shape);
  require(has_shape(copies, {kCopies, architecture.weight_count(), kLanes}) &&
              has_shape(traits, {kTraits, kLanes}),
          "a block's arrays do not fit its architecture");
  require(batch_size > 0 && replays >= 0 && std::max(batch_size, replays) <= kLargestSize,
          "a block's batch size is out of range");
  return {architecture, lanes_of(copies), lanes_of(traits), batch_size, replays, horizon, key};
}

Neighbours neighbours_of(NeighbourState& state, Index width) {
  auto& [points, features, stretch] = state;
  require(
      features.size() <= kMaxNeighbourFeatures && stretch.size() == features.size() &&
          has_shape(points, {kNeighbourRows / kNeighbourTile, features.size() + 1, kNeighbourTile}),
      "the neighbours' arrays do not fit together");
  return {points.mutable_data(), span_within(features, 0, width - 1, "a feature is out of range"),
          stretch.data()};
}

Pool pool_of(PoolState& state) {
  auto& [trust, covariance, noise] = state;
  require(trust.size() == kMaxOpinions && covariance.size() == kMaxOpinions * kMaxOpinions &&
              noise.size() == 1,
          "the pool has the wrong shape");
  return {trust.mutable_data(), covariance.mutable_data(), noise.mutable_data()};
}

// A committee that has been checked, and the arrays that it points into.
struct View {
  std::tuple<std::vector<BlockState>, MemoryState, NeighbourState, PoolState> arrays;
  Committee committee;
};

constexpr char kViewName[] = "gemcore.committee";

py::capsule view_committee(std::vector<BlockState> blocks, MemoryState memory,
                           NeighbourState neighbours, PoolState pool, Index oldest,
                           std::tuple<Index, Index, Index> lateness, int threads) {
  const auto [period, origin, delay] = lateness;
  require(oldest >= 0 && period > 0 && origin >= 0 && delay >= 0, "a time is out of range");
  require(!blocks.empty() && blocks.size() + kNeighbourOpinions <= kMaxOpinions,
          "too few or too many blocks");
  const Memory ring = memory_of(memory, architecture_of(std::get<0>(blocks.front())).classes());
  Committee committee{
      {},     ring,   neighbours_of(neighbours, ring.width), pool_of(pool), {period, origin, delay},
      oldest, threads};
  for (BlockState& state : blocks) {
    const Architecture& shape = committee.blocks.emplace_back(block_of(state)).architecture;
    require(shape.inputs() == ring.width && shape.classes() == ring.classes,
            "a block does not fit the memory");
  }
  return py::capsule(new View{{blocks, memory, neighbours, pool}, committee}, kViewName,
                     [](void* view) { delete static_cast<View*>(view); });
}

const Committee& committee_at(const py::capsule& view, Index time) {
  require(view.name() == kViewName, "view must come from view_committee");
  const Committee& committee = view.get_pointer<View>()->committee;
  require(committee.oldest <= time && time < (1LL << 60), "time is out of range");
  return committee;
}

// The next two serve a single row, and so take and make no more arrays than they must.
Array<double> predict_row(const py::capsule& view, Index time, const py::handle& any_row) {
  const Committee& committee = committee_at(view, time);
  const auto row = as_array<double>(any_row);
  require(row.size() >= committee.memory.width, "the row is too short");
  Array<double> probabilities({Index{1}, committee.memory.classes});
  const Index after[] = {0};
  const Lesson lesson{nullptr, nullptr, nullptr, 0, row.data(), after};
  double* output = probabilities.mutable_data();
  const py::gil_scoped_release release;
  run_committee(committee, lesson, time, output);
  return probabilities;
}

// Gives the class that was predicted for it.
Index learn_row(const py::capsule& view, Index time, const py::handle& any_row, Index label,
                double weight) {
  const Committee& committee = committee_at(view, time);
  const auto row = as_array<double>(any_row);
  require(row.size() == committee.memory.width && 0 <= label && label < committee.memory.classes,
          "the row or its label does not fit");
  std::vector<double> probabilities(committee.memory.classes);
  const Lesson lesson{row.data(), &label, &weight, 1, nullptr, {}};
  const py::gil_scoped_release release;
  run_committee(committee, lesson, time, probabilities.data());
  return std::ranges::max_element(probabilities) - probabilities.begin();
}

Array<double> advance(const py::capsule& view, Index time, const py::handle& any_rows,
                      const py::handle& any_labels, const py::handle& any_weights,
                      const py::handle& any_queries, const py::handle& any_after) {
  const Committee& committee = committee_at(view, time);
  const auto rows = as_array<double>(any_rows), queries = as_array<double>(any_queries);
  const auto labels = as_array<Index>(any_labels), after = as_array<Index>(any_after);
  const auto weights =
      any_weights.is_none() ? std::nullopt : std::optional(as_array<double>(any_weights));
  const Index width = committee.memory.width, classes = committee.memory.classes,
              count = labels.size();
  require(rows.size() == count * width && (!weights || weights->size() == count) &&
              queries.size() == after.size() * width,
          "rows, labels, weights and queries do not fit together");
  const Lesson lesson{rows.data(),
                      span_within(labels, 0, classes - 1, "a label is out of range").data(),
                      weights ? weights->data() : nullptr,
                      count,
                      queries.data(),
                      span_within(after, 0, count, "a query's place is out of range")};
  require(std::is_sorted(lesson.after.begin(), lesson.after.end()), "queries must be in order");
  Array<double> probabilities({count + after.size(), classes});
  double* output = probabilities.mutable_data();
  const py::gil_scoped_release release;
  run_committee(committee, lesson, time, output);
  return probabilities;
}

Vector trials(const ArchitectureState& architecture, const Array<float>& start,
              const Array<float>& inputs, const Array<std::int32_t>& labels,
              const Array<float>& weights, Index batch_size, const MatrixView& candidates,
              int threads) {
  const Architecture shape = architecture_of(architecture);
  const Examples window{inputs.data(), labels.data(), weights.data(), labels.size()};
  require(start.size() == shape.weight_count(), "start does not fit the architecture");
  require(has_shape(inputs, {window.count, shape.inputs() + 1}) && weights.size() == window.count,
          "inputs, labels and weights do not fit together");
  for (const std::int32_t label : std::span(window.labels, window.count)) {
    require(0 <= label && label < shape.classes(), "a label is out of range");
  }
  require(batch_size > 0 && batch_size <= window.count, "batch_size is out of range");
  require(candidates.cols() == 2, "candidates must be pairs of learning rate and momentum");
  const py::gil_scoped_release release;
  return trial_losses(shape, start.data(), window, batch_size, candidates, threads);
}

}  // namespace

void bind_classifier(py::module_& module) {
  module.def("view_committee", &view_committee, "blocks"_a.noconvert(), "memory"_a.noconvert(),
             "neighbours"_a.noconvert(), "pool"_a.noconvert(), "oldest"_a, "lateness"_a,
             "threads"_a);
  module.def("predict_row", &predict_row, "view"_a, "time"_a, "row"_a);
  module.def("learn_row", &learn_row, "view"_a, "time"_a, "row"_a, "label"_a, "weight"_a);
  module.def("advance_committee", &advance, "view"_a, "time"_a, "rows"_a, "labels"_a, "weights"_a,
             "queries"_a, "after"_a);
  module.def("trial_losses", &trials, "architecture"_a, "start"_a, "inputs"_a, "labels"_a,
             "weights"_a, "batch_size"_a, "candidates"_a, "threads"_a);
  module.def(
      "index_neighbours",
      [](NeighbourState state, MemoryState memory_state, Index time) {
        const Memory memory = memory_of(memory_state, 1);
        const Neighbours neighbours = neighbours_of(state, memory.width);
        require(time >= 0, "time must not be negative");
        require(neighbours.features.empty() || memory.capacity >= kNeighbourTile,
                "the memory is too small");
        const py::gil_scoped_release release;
        index_neighbours(neighbours, memory, time);
      },
      "neighbours"_a.noconvert(), "memory"_a.noconvert(), "time"_a);
  module.def(
      "input_relevance",
      [](BlockState state) {
        const Block block = block_of(state);
        return input_relevance(block.architecture, block.copies);
      },
      "block"_a.noconvert());
}

}  // namespace gemcore
