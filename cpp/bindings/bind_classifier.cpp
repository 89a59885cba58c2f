// The classifier's state arrives as tuples of arrays, which are changed in place and so are never
// converted. One call serves a single row, so the checks here must stay cheap.
#include <bit>
#include <optional>

#include "bindings/bindings.hpp"
#include "gemcore/committee.hpp"

namespace gemcore {
namespace {

template <class Scalar>
using Array = py::array_t<Scalar, py::array::c_style>;

using ArchitectureState = std::tuple<Array<Index>, float, float>;
using MemoryState =
    std::tuple<Array<double>, Array<std::int32_t>, Array<float>, Array<bool>, Array<double>>;
using SwarmState = std::tuple<Array<float>, Array<float>, Array<Index>>;
using NeighbourState = std::tuple<Array<float>, Array<Index>, Array<float>>;
using PoolState = std::tuple<Array<float>, float>;

constexpr Index kLargestSize = 1 << 20;

bool has_shape(const py::array& array, std::initializer_list<Index> shape) {
  return std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim());
}

std::span<const Index> span_within(const Array<Index>& array, Index low, Index high,
                                   const char* rule) {
  const std::span<const Index> values(array.data(), array.size());
  for (const Index value : values) require(low <= value && value <= high, rule);
  return values;
}

Lanes* lanes_of(Array<float>& array) { return reinterpret_cast<Lanes*>(array.mutable_data()); }

Architecture architecture_of(const ArchitectureState& state) {
  const auto& [sizes, leak, input_gain] = state;
  require(sizes.size() >= 3 && sizes.size() <= 100, "a network needs 1 to 98 hidden layers");
  require(*std::min_element(sizes.data() + 1, sizes.data() + sizes.size()) > 0, "a layer is empty");
  return {span_within(sizes, 0, kLargestSize, "a layer's size is out of range"), leak, input_gain};
}

Memory memory_of(MemoryState& state, Index classes) {
  auto& [rows, labels, weights, mistakes, scaling] = state;
  const Index capacity = labels.size(), width = scaling.size() / 3;
  require(std::has_single_bit<std::size_t>(capacity) && weights.size() == capacity &&
              mistakes.size() == capacity && has_shape(rows, {capacity, width}) &&
              has_shape(scaling, {3, width}),
          "the memory's arrays do not fit together");
  const double* centre = scaling.data();
  return {rows.mutable_data(),
          labels.mutable_data(),
          weights.mutable_data(),
          mistakes.mutable_data(),
          capacity,
          classes,
          {centre, centre + width, centre + 2 * width, width}};
}

std::vector<Block> blocks_of(SwarmState& state, const Architecture& architecture) {
  auto& [copies, traits, plans] = state;
  const Index count = plans.size() / 3, size = architecture.weight_count();
  require(count > 0 && count + kNeighbourOpinions <= kMaxOpinions &&
              has_shape(copies, {count, kCopies, size, kLanes}) &&
              has_shape(traits, {count, kTraits, kLanes}),
          "the swarm's arrays do not fit its architecture");
  std::vector<Block> blocks(count);
  for (Index b = 0; b < count; ++b) {
    const Index* plan = plans.data() + 3 * b;
    require(plan[0] > 0 && plan[1] >= 0 && std::max(plan[0], plan[1]) <= kLargestSize,
            "a block's batch size is out of range");
    blocks[b] = {lanes_of(copies) + b * kCopies * size, lanes_of(traits) + b * kTraits, plan[0],
                 plan[1], static_cast<std::uint32_t>(plan[2])};
  }
  return blocks;
}

Neighbours neighbours_of(NeighbourState& state, Index width) {
  auto& [points, features, stretch] = state;
  require(features.size() <= kMaxNeighbourFeatures && stretch.size() == features.size() &&
              has_shape(points, {kNeighbourGroups, features.size(), kLanes}),
          "the neighbours' arrays do not fit together");
  return {lanes_of(points), span_within(features, 0, width - 1, "a feature is out of range"),
          stretch.data()};
}

Pool pool_of(PoolState& state) {
  auto& [filter, wander] = state;
  require(has_shape(filter, {kMaxOpinions + 1, kMaxOpinions}), "the pool has the wrong shape");
  return {filter.mutable_data(), filter.mutable_data() + kMaxOpinions, wander};
}

Array<double> advance(const ArchitectureState& architecture, SwarmState swarm,
                      MemoryState memory_state, NeighbourState neighbours, PoolState pool,
                      Index time, Index oldest, std::tuple<Index, Index, Index> lateness,
                      const Array<double>& rows, const Array<Index>& labels,
                      const std::optional<Array<double>>& weights, const Array<double>& queries,
                      const Array<Index>& after, int threads) {
  const Architecture shape = architecture_of(architecture);
  const Index width = shape.inputs(), classes = shape.classes(), count = labels.size();
  const Memory memory = memory_of(memory_state, classes);
  const Committee committee{shape, blocks_of(swarm, shape), neighbours_of(neighbours, width),
                            pool_of(pool)};
  const auto [period, origin, delay] = lateness;
  require(memory.scaling.width == width, "the memory does not fit the architecture");
  require(0 <= oldest && oldest <= time && 0 <= origin && origin <= time && time < (1LL << 60) &&
              period > 0 && delay >= 0,
          "a time is out of range");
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
  run_committee(committee, memory, lesson, time, oldest, {period, origin, delay}, threads, output);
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

MatrixF scale_rows(const MatrixView& rows, const MatrixView& table) {
  require(table.rows() == 3 && table.cols() == rows.cols(), "scaling does not fit the rows");
  const Scaling scaling{table.row(0).data(), table.row(1).data(), table.row(2).data(), rows.cols()};
  MatrixF scaled(rows.rows(), rows.cols() + 1);
  for (Index i = 0; i < rows.rows(); ++i) scaling.apply(rows.row(i).data(), scaled.row(i).data());
  return scaled;
}

}  // namespace

void bind_classifier(py::module_& module) {
  module.def("advance_committee", &advance, "architecture"_a, "swarm"_a.noconvert(),
             "memory"_a.noconvert(), "neighbours"_a.noconvert(), "pool"_a.noconvert(), "time"_a,
             "oldest"_a, "lateness"_a, "rows"_a, "labels"_a, "weights"_a, "queries"_a, "after"_a,
             "threads"_a);
  module.def("trial_losses", &trials, "architecture"_a, "start"_a, "inputs"_a, "labels"_a,
             "weights"_a, "batch_size"_a, "candidates"_a, "threads"_a);
  module.def(
      "index_neighbours",
      [](NeighbourState state, MemoryState memory_state, Index time) {
        const Memory memory = memory_of(memory_state, 1);
        const Neighbours neighbours = neighbours_of(state, memory.scaling.width);
        require(time >= 0, "time must not be negative");
        const py::gil_scoped_release release;
        index_neighbours(neighbours, memory, time);
      },
      "neighbours"_a.noconvert(), "memory"_a.noconvert(), "time"_a);
  module.def("serves_averages", &serves_averages, "period"_a);
  module.def("scale_rows", &scale_rows, "rows"_a, "scaling"_a, WithoutGil());
  module.def("robust_moments", &robust_moments, "rows"_a, WithoutGil());
  module.def(
      "trailing_deviations",
      [](const MatrixView& rows, const VectorView& rates, MatrixRef averages) {
        require(averages.rows() == rates.size() && averages.cols() == rows.cols(),
                "averages must have a row for each rate and a column for each feature");
        return trailing_deviations(rows, rates, averages);
      },
      "rows"_a, "rates"_a, "averages"_a, WithoutGil());
  module.def("count_non_finite", [](const Array<double>& values) {
    Index missing = 0, infinite = 0;
    for (const double value : std::span(values.data(), values.size())) {
      missing += std::isnan(value);
      infinite += std::isinf(value);
    }
    return std::pair(missing, infinite);
  });
}

}  // namespace gemcore
