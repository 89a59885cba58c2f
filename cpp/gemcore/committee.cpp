#include "gemcore/committee.hpp"

#include "gemcore/parallel.hpp"

namespace gemcore {
namespace {

constexpr float kProbabilityFloor = 1e-4f;

// Adds the rows to the memory, and scales them and the queries.
std::vector<float> take_in(const Memory& memory, const Lesson& lesson, Index time) {
  const Index width = memory.scaling.width, queries = std::ssize(lesson.after);
  std::vector<float> inputs((lesson.count + queries) * (width + 1));
  for (Index i = 0; i < lesson.count; ++i) {
    const Index slot = memory.slot(time + i);
    std::copy_n(lesson.rows + i * width, width, memory.rows + slot * width);
    memory.labels[slot] = static_cast<std::int32_t>(lesson.labels[i]);
    memory.weights[slot] = lesson.weights ? static_cast<float>(lesson.weights[i]) : 1;
    memory.scale(time + i, &inputs[i * (width + 1)]);
  }
  for (Index q = 0; q < queries; ++q) {
    memory.scaling.apply(lesson.queries + q * width, &inputs[(lesson.count + q) * (width + 1)]);
  }
  return inputs;
}

// In whole lanes, so that a value's logarithm does not depend on its place.
[[gnu::flatten]] void take_logarithms(std::span<Lanes> opinions) {
  for (Lanes& values : opinions) values = (values + kProbabilityFloor).log();
}

}  // namespace

void run_committee(const Committee& committee, const Memory& memory, const Lesson& lesson,
                   Index time, Index oldest, const Lateness& lateness, int threads,
                   double* probabilities) {
  const std::vector<float> inputs = take_in(memory, lesson, time);
  const Segment segment{memory, lateness, time, lesson.count, oldest, lesson.after, inputs.data()};
  const Index blocks = std::ssize(committee.blocks);
  const bool has_neighbours = !committee.neighbours.features.empty();
  const Index count = blocks + (has_neighbours ? kNeighbourOpinions : 0);
  const Index stride = segment.items() * memory.classes / kLanes + 1;
  LanesBuffer buffer(count * stride, Lanes::Zero());
  const Opinions opinions{buffer.front().data(), stride * kLanes, memory.classes};

  const double seconds = step_seconds(committee.architecture, 3) * blocks * segment.items();
  parallel_for(blocks + has_neighbours, seconds, threads, [&](Index member) {
    if (member < blocks) {
      run_block(committee.architecture, committee.blocks[member], segment, opinions.from(member));
    } else {
      run_neighbours(committee.neighbours, segment, opinions.from(member));
    }
    const Index written = member < blocks ? 1 : kNeighbourOpinions;
    take_logarithms(std::span(buffer).subspan(member * stride, written * stride));
  });
  run_pool(committee.pool, segment, opinions, count, probabilities);
}

}  // namespace gemcore
