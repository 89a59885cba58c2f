// One call may serve a single row, so the checks here must stay cheap.
#include <bit>

#include "bindings/members.hpp"
#include "gemcore/classify/scaling.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

using PoolState = std::tuple<Array<float>, Array<float>, Array<float>>;

constexpr char kMemberName[] = "gemcore.member", kViewName[] = "gemcore.ensemble";

struct HeldMember {
  Member member;
  Index width, classes;
  py::object arrays;
};

// A member that is written in Python. classify/members/member.py gives the function's contract.
py::capsule python_member(const py::object& function, Index count, Index width, Index classes) {
  require(count > 0, "a member needs an opinion");
  const auto run = [=, function = py::handle(function)](const Segment& segment,
                                                        const Opinions& opinions) {
    const HeldGil gil;
    const Index asked = std::ssize(segment.after), items = segment.items();
    const Array<float> queries({asked, width + 1}, segment.queries);
    const Array<Index> after(asked, segment.after.data());
    const auto given = call_python(function, segment.first, segment.rows, queries, after)
                           .cast<py::array_t<float, py::array::c_style | py::array::forcecast>>();
    require(has_shape(given, {count, items, classes}), "a member's opinions have the wrong shape");
    for (Index k = 0; k < count; ++k)
      std::copy_n(given.data() + k * items * classes, items * classes, opinions.at(k, 0));
  };
  return member_capsule({count, 0, run}, width, classes, function);
}

Pool pool_of(PoolState& state, Index opinions) {
  auto& [trust, covariance, noise] = state;
  require(opinions > 0 && opinions <= kMaxOpinions, "too few or too many opinions");
  const Index size = pool_size(opinions);
  require(trust.size() == size && covariance.size() == size * size && noise.size() == 1,
          "the pool has the wrong shape");
  return {trust.mutable_data(), covariance.mutable_data(), noise.mutable_data()};
}

// An ensemble that has been checked, and what it points into.
struct View {
  std::tuple<std::vector<py::capsule>, RecentRowsState, PoolState> arrays;
  Ensemble ensemble;
};

py::capsule view_ensemble(const std::vector<py::capsule>& capsules, RecentRowsState recent,
                          Index classes, PoolState pool, Index oldest,
                          std::tuple<Index, Index, Index> lateness, int threads) {
  const auto [period, origin, delay] = lateness;
  require(oldest >= 0 && period > 0 && origin >= 0 && delay >= 0, "a time is out of range");
  require(classes > 0, "there must be a class");
  const RecentRows ring = recent_rows_of(recent, classes);
  std::vector<Member> members;
  Index opinions = 0;
  for (const py::capsule& capsule : capsules) {
    require(capsule.name() == kMemberName, "a capsule holds no member");
    const HeldMember& held = *capsule.get_pointer<HeldMember>();
    require(held.width == ring.width && held.classes == classes, "a member does not fit the rows");
    opinions += members.emplace_back(held.member).opinions;
  }
  const Ensemble ensemble{members, ring,   pool_of(pool, opinions), {period, origin, delay},
                          oldest,  threads};
  return py::capsule(new View{{capsules, recent, pool}, ensemble}, kViewName,
                     [](void* view) { delete static_cast<View*>(view); });
}

const Ensemble& ensemble_at(const py::capsule& view, Index time) {
  require(view.name() == kViewName, "view must come from view_ensemble");
  const Ensemble& ensemble = view.get_pointer<View>()->ensemble;
  require(ensemble.oldest <= time && time < (1LL << 60), "time is out of range");
  return ensemble;
}

// The next two serve a single row, and so take and make no more arrays than they must.
Array<double> predict_row(const py::capsule& view, Index time, const py::handle& any_row) {
  const Ensemble& ensemble = ensemble_at(view, time);
  const auto row = as_array<double>(any_row);
  require(row.size() >= ensemble.memory.width, "the row is too short");
  Array<double> probabilities({Index{1}, ensemble.memory.classes});
  const Index after[] = {0};
  const LabelledBatch batch{nullptr, nullptr, nullptr, 0, row.data(), after};
  double* output = probabilities.mutable_data();
  const ReleasedGil release;
  run_ensemble(ensemble, batch, time, output);
  return probabilities;
}

// Gives the class that was predicted for it.
Index learn_row(const py::capsule& view, Index time, const py::handle& any_row, Index label,
                double weight) {
  const Ensemble& ensemble = ensemble_at(view, time);
  const auto row = as_array<double>(any_row);
  require(row.size() == ensemble.memory.width && 0 <= label && label < ensemble.memory.classes,
          "the row or its label does not fit");
  std::vector<double> probabilities(ensemble.memory.classes);
  const LabelledBatch batch{row.data(), &label, &weight, 1, nullptr, {}};
  const ReleasedGil release;
  const Uninterrupted whole;
  run_ensemble(ensemble, batch, time, probabilities.data());
  return std::ranges::max_element(probabilities) - probabilities.begin();
}

Array<double> advance(const py::capsule& view, Index time, const py::handle& any_rows,
                      const py::handle& any_labels, const py::handle& any_weights,
                      const py::handle& any_queries, const py::handle& any_after) {
  const Ensemble& ensemble = ensemble_at(view, time);
  const auto rows = as_array<double>(any_rows), queries = as_array<double>(any_queries);
  const auto labels = as_array<Index>(any_labels), after = as_array<Index>(any_after);
  const auto weights =
      any_weights.is_none() ? std::nullopt : std::optional(as_array<double>(any_weights));
  const Index width = ensemble.memory.width, classes = ensemble.memory.classes,
              count = labels.size();
  require(rows.size() == count * width && (!weights || weights->size() == count) &&
              queries.size() == after.size() * width,
          "rows, labels, weights and queries do not fit together");
  const LabelledBatch batch{rows.data(),
                            span_within(labels, 0, classes - 1, "a label is out of range").data(),
                            weights ? weights->data() : nullptr,
                            count,
                            queries.data(),
                            span_within(after, 0, count, "a query's place is out of range")};
  require(std::is_sorted(batch.after.begin(), batch.after.end()), "queries must be in order");
  Array<double> probabilities({count + after.size(), classes});
  double* output = probabilities.mutable_data();
  const ReleasedGil release;
  run_ensemble(ensemble, batch, time, output);
  return probabilities;
}

}  // namespace

RecentRows recent_rows_of(RecentRowsState& state, Index classes) {
  auto& [rows, inputs, labels, weights, mistakes, scaling] = state;
  const Index capacity = labels.size(), width = scaling.size() / kScalingRows;
  require(std::has_single_bit<std::size_t>(capacity) && capacity >= 8 &&
              weights.size() == capacity && mistakes.size() == capacity &&
              has_shape(rows, {capacity, width}) && has_shape(inputs, {capacity, width + 1}) &&
              has_shape(scaling, {kScalingRows, width}),
          "the recent rows' arrays do not fit together");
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

py::capsule member_capsule(Member member, Index width, Index classes, py::object arrays) {
  return py::capsule(new HeldMember{member, width, classes, arrays}, kMemberName,
                     [](void* held) { delete static_cast<HeldMember*>(held); });
}

void bind_classifier(py::module_& module) {
  module.def("pool_size", &pool_size, "opinions"_a);
  module.def("python_member", &python_member, "function"_a, "opinions"_a, "width"_a, "classes"_a);
  module.def("view_ensemble", &view_ensemble, "members"_a, "recent"_a.noconvert(), "classes"_a,
             "pool"_a.noconvert(), "oldest"_a, "lateness"_a, "threads"_a);
  module.def("predict_row", &predict_row, "view"_a, "time"_a, "row"_a);
  module.def("learn_row", &learn_row, "view"_a, "time"_a, "row"_a, "label"_a, "weight"_a);
  module.def("advance_ensemble", &advance, "view"_a, "time"_a, "rows"_a, "labels"_a, "weights"_a,
             "queries"_a, "after"_a);
}

}  // namespace gemcore
