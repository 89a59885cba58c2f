#include "gemcore/committee.hpp"

#include "gemcore/parallel.hpp"
#include "gemcore/scaling.hpp"

namespace gemcore {
namespace {

constexpr float kProbabilityFloor = 1e-4f;

// Adds the rows to the memory, and gives the scaled queries.
std::vector<float> take_in(const Memory& memory, const Lesson& lesson, Index time, int threads) {
  const Index width = memory.width, queries = std::ssize(lesson.after);
  std::vector<float> inputs(queries * (width + 1));
  const auto remember = [&](Index i) {
    const Index slot = memory.slot(time + i);
    std::copy_n(lesson.rows + i * width, width, memory.rows + slot * width);
    memory.labels[slot] = static_cast<std::int32_t>(lesson.labels[i]);
    memory.weights[slot] = lesson.weights ? static_cast<float>(lesson.weights[i]) : 1;
    scale_row(memory.scaling, width, lesson.rows + i * width, memory.input(time + i));
  };
  parallel_ranges(lesson.count, 64, 2e-9 * static_cast<double>(width), threads,
                  [&](Index first, Index count) {
                    for (Index i = first; i < first + count; ++i) remember(i);
                  });
  for (Index q = 0; q < queries; ++q) {
    scale_row(memory.scaling, width, lesson.queries + q * width, &inputs[q * (width + 1)]);
  }
  return inputs;
}

// In whole lanes, so that a value's logarithm does not depend on its place.
[[gnu::flatten]] void take_logarithms(std::span<Lanes> opinions) {
  for (Lanes& values : opinions) values = (values + kProbabilityFloor).log();
}

}  // namespace

void run_committee(const Committee& committee, const Lesson& lesson, Index time,
                   double* probabilities) {
  const Memory& memory = committee.memory;
  const std::vector<float> inputs = take_in(memory, lesson, time, committee.threads);
  const Segment segment{memory,           committee.lateness, time,         lesson.count,
                        committee.oldest, lesson.after,       inputs.data()};
  const Index blocks = std::ssize(committee.blocks);
  const bool has_neighbours = !committee.neighbours.features.empty();
  const Index count = blocks + (has_neighbours ? kNeighbourOpinions : 0);
  const Index stride = segment.items() * memory.classes / kLanes + 1;
  LanesBuffer buffer(count * stride, Lanes::Zero());
  const Opinions opinions{buffer.front().data(), stride * kLanes, memory.classes};

  double seconds = 0;
  for (const Block& block : committee.blocks) {
    seconds +=
        step_seconds(block.architecture, 1 + block.replays / block.batch_size) * segment.items();
  }
  parallel_for(blocks + has_neighbours, seconds, committee.threads, [&](Index member) {
    if (member < blocks) {
      run_block(committee.blocks[member], segment, opinions.from(member));
    } else {
      run_neighbours(committee.neighbours, segment, opinions.from(member));
    }
    const Index written = member < blocks ? 1 : kNeighbourOpinions;
    take_logarithms(std::span(buffer).subspan(member * stride, written * stride));
  });
  run_pool(committee.pool, segment, opinions, count, probabilities);
}

}  // namespace gemcore
