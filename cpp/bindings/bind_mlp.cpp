#include "bindings/members.hpp"
#include "gemcore/classify/mlp_bank.hpp"

namespace gemcore {
namespace {

using ArchitectureState = std::tuple<Array<Index>, float, float, bool>;
using Plan = std::tuple<Index, Index, Index, std::uint32_t>;
using BankState = std::tuple<ArchitectureState, Array<float>, Array<float>, Plan>;

constexpr Index kLargestSize = 1 << 20;

Lanes* lanes_of(Array<float>& array) { return reinterpret_cast<Lanes*>(array.mutable_data()); }

Architecture architecture_of(const ArchitectureState& state) {
  const auto& [sizes, leak, input_gain, joined] = state;
  require(sizes.size() >= 3 && sizes.size() <= 100, "a network needs 1 to 98 hidden layers");
  require(*std::min_element(sizes.data() + 1, sizes.data() + sizes.size()) > 0, "a layer is empty");
  return {span_within(sizes, 0, kLargestSize, "a layer's size is out of range"), leak, input_gain,
          joined};
}

MlpBank bank_of(BankState& state) {
  auto& [shape, copies, traits, plan] = state;
  const auto [batch_size, replays, horizon, key] = plan;
  const Architecture architecture = architecture_of(shape);
  require(has_shape(copies, {kCopies, architecture.weight_count(), kLanes}) &&
              has_shape(traits, {kTraits, kLanes}),
          "a bank's arrays do not fit its architecture");
  require(batch_size > 0 && replays >= 0 && std::max(batch_size, replays) <= kLargestSize,
          "a bank's batch size is out of range");
  return {architecture, lanes_of(copies), lanes_of(traits), batch_size, replays, horizon, key};
}

py::capsule bank_member(BankState state) {
  const MlpBank bank = bank_of(state);
  const Architecture& shape = bank.architecture;
  const Member member{1, step_seconds(shape, 1 + bank.replays / bank.batch_size),
                      std::bind_front(run_bank, bank)};
  return member_capsule(member, shape.inputs(), shape.classes(), py::cast(state));
}

Vector trials(const ArchitectureState& architecture, const Array<float>& start,
              const Array<float>& inputs, const Array<std::int32_t>& labels,
              const Array<float>& weights, Index batch_size, const MatrixView& candidates,
              int threads) {
  const Architecture shape = architecture_of(architecture);
  std::vector<const float*> rows(labels.size());
  const Examples window{rows.data(), labels.data(), weights.data(), labels.size()};
  require(!shape.joined, "trials need separate networks");
  require(start.size() == shape.weight_count(), "start does not fit the architecture");
  require(has_shape(inputs, {window.count, shape.inputs() + 1}) && weights.size() == window.count,
          "inputs, labels and weights do not fit together");
  for (Index i = 0; i < window.count; ++i) {
    require(0 <= window.labels[i] && window.labels[i] < shape.classes(), "a label is out of range");
    rows[i] = inputs.data(i);
  }
  require(batch_size > 0 && batch_size <= window.count, "batch_size is out of range");
  require(candidates.cols() == 2, "candidates must be pairs of learning rate and momentum");
  const ReleasedGil release;
  return trial_losses(shape, start.data(), window, batch_size, candidates, threads);
}

}  // namespace

void bind_mlp(py::module_& module) {
  export_constants(module, {{"LANES", kLanes},
                            {"LIVE", kLive},
                            {"VELOCITY", kVelocity},
                            {"AVERAGED", kAveraged},
                            {"SNAPSHOT", kSnapshot},
                            {"COPIES", kCopies},
                            {"RATE", kRate},
                            {"MOMENTUM", kMomentum},
                            {"LOSS", kLoss},
                            {"SNAPSHOT_LOSS", kSnapshotLoss},
                            {"TRAITS", kTraits},
                            {"LOSS_HORIZON", kLossHorizon}});
  module.def("bank_member", &bank_member, "bank"_a.noconvert());
  module.def("trial_losses", &trials, "architecture"_a, "start"_a, "inputs"_a, "labels"_a,
             "weights"_a, "batch_size"_a, "candidates"_a, "threads"_a);
  module.def(
      "input_relevance",
      [](BankState state) {
        const MlpBank bank = bank_of(state);
        return input_relevance(bank.architecture, bank.copies);
      },
      "bank"_a.noconvert());
}

}  // namespace gemcore
