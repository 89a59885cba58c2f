#include "gemcore/classify/ensemble.hpp"

#include <numeric>

#include "gemcore/classify/recall.hpp"
#include "gemcore/classify/scaling.hpp"
#include "gemcore/runtime/parallel.hpp"
#include "gemcore/simd/softmax.hpp"

namespace gemcore {
namespace {

constexpr Index kQueryBlock = 128;

// Adds the rows to the memory, and gives the scaled queries.
std::vector<float> take_in(const RecentRows& memory, const LabelledBatch& batch, Index time,
                           int threads) {
  const Index width = memory.width, queries = std::ssize(batch.after);
  std::vector<float> inputs(queries * (width + 1));
  const auto remember = [&](Index i) {
    const Index slot = memory.slot(time + i);
    std::copy_n(batch.rows[i], width, memory.rows + slot * width);
    memory.labels[slot] = static_cast<std::int32_t>(batch.labels[i]);
    memory.weights[slot] = batch.weights ? static_cast<float>(batch.weights[i]) : 1;
    scale_row(memory.scaling, width, batch.rows[i], memory.input(time + i));
  };
  parallel_ranges(batch.count, 64, 2e-9 * static_cast<double>(width), threads,
                  [&](Index first, Index count) {
                    for (Index i = first; i < first + count; ++i) remember(i);
                  });
  for (Index q = 0; q < queries; ++q) {
    scale_row(memory.scaling, width, batch.queries[q], &inputs[q * (width + 1)]);
  }
  return inputs;
}

// In whole lanes, so that a value's logarithm does not depend on its place.
[[gnu::flatten]] void take_logarithms(std::span<Lanes> opinions) {
  for (Lanes& values : opinions) values = logarithm(values + kProbabilityFloor);
}

double seconds_per_item(const Ensemble& ensemble) {
  double seconds = 0;
  for (const Member& member : ensemble.members) seconds += member.seconds_per_item;
  return seconds;
}

void run_segment(const Ensemble& ensemble, const LabelledBatch& batch, Index time,
                 double* probabilities) {
  const RecentRows& memory = ensemble.memory;
  const std::vector<float> inputs = take_in(memory, batch, time, ensemble.threads);
  const Segment segment{memory,      ensemble.lateness, time,       batch.count,  ensemble.oldest,
                        batch.after, inputs.data(),     batch.rows, batch.queries};
  const auto& members = ensemble.members;
  const auto opinions_before = [&](Index member) {
    return std::transform_reduce(members.begin(), members.begin() + member, Index{0}, std::plus(),
                                 std::mem_fn(&Member::opinions));
  };
  const Index count = opinions_before(std::ssize(members));
  // The pool reads whole Lanes from wherever an item begins.
  const Index stride = lanes_for(segment.items() * memory.classes) + (memory.classes != 2);
  LanesBuffer buffer(count * stride, Lanes::Zero());
  const Opinions opinions{buffer.front().data(), stride * kLanes, memory.classes};

  const double seconds = seconds_per_item(ensemble) * segment.items();
  parallel_for(std::ssize(members), seconds, ensemble.threads, [&](Index member) {
    if (!members[member].run) return;  // logarithms of 0 are as if it were left out
    const Index first = opinions_before(member);
    members[member].run(segment, opinions.from(first));
    take_logarithms(std::span(buffer).subspan(first * stride, members[member].opinions * stride));
  });
  run_pool(ensemble.pool, segment, opinions, count, probabilities);
  run_recall(ensemble.recall, segment, probabilities);
}

}  // namespace

void run_ensemble(const Ensemble& ensemble, const LabelledBatch& batch, Index time,
                  double* probabilities) {
  const Index queries = std::ssize(batch.after);
  if (batch.count > 0 || queries <= kQueryBlock)
    return run_segment(ensemble, batch, time, probabilities);
  // Queries alone change nothing, so they can be shared out more evenly than members can.
  parallel_ranges(queries, kQueryBlock, seconds_per_item(ensemble), ensemble.threads,
                  [&](Index first, Index count) {
                    LabelledBatch part = batch;
                    part.queries.data = batch.queries[first];
                    part.after = batch.after.subspan(first, count);
                    run_segment(ensemble, part, time,
                                probabilities + first * ensemble.memory.classes);
                  });
}

}  // namespace gemcore
