// One call may serve a single row, so the checks here must stay cheap.
#include <bit>

#include "bindings/members.hpp"
#include "gemcore/classify/error_runs.hpp"
#include "gemcore/classify/scaling.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

using PoolState = std::tuple<Array<float>, Array<float>, Array<float>, Array<float>, Array<float>,
                             Array<Index>, Array<Index>>;
using RecallState = std::tuple<std::vector<std::pair<py::capsule, Index>>, Array<double>,
                               Array<double>, Array<double>>;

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
    const py::array after(asked, segment.after.data());
    const Converted<float> given(function(segment.first, segment.rows, queries, after));
    require(has_shape(given, {count, items, classes}), "a member's opinions have the wrong shape");
    for (Index k = 0; k < count; ++k)
      std::copy_n(given.data() + k * items * classes, items * classes, opinions.at(k, 0));
  };
  return member_capsule({count, 0, run}, width, classes, function);
}

py::capsule resting_member(Index count, Index width, Index classes) {
  require(count > 0, "a member needs an opinion");
  return member_capsule({count, 0, {}}, width, classes, py::none());
}

Pool pool_of(PoolState& state, Index opinions, Index classes) {
  auto& [trust, covariance, tallies, estimates, shares, absent_from, arrived] = state;
  require(opinions > 0 && opinions <= kMaxOpinions, "too few or too many opinions");
  require(trust.size() == kMaxOpinions && covariance.size() == kMaxOpinions * kMaxOpinions &&
              tallies.size() == kTallies * kMaxOpinions && estimates.size() == kEstimates &&
              shares.size() == classes && absent_from.size() == classes &&
              arrived.size() == classes,
          "the pool has the wrong shape");
  return {trust.mutable_data(),   covariance.mutable_data(),
          tallies.mutable_data(), estimates.mutable_data(),
          shares.mutable_data(),  absent_from.mutable_data(),
          arrived.data()};
}

// An ensemble that has been checked, and what it points into.
struct View {
  std::tuple<std::vector<py::capsule>, RecentRowsState, PoolState, RecallState> arrays;
  Ensemble ensemble;
};

const Ensemble& ensemble_at(const py::capsule& view, Index time) {
  require(view.name() == kViewName, "view must come from view_ensemble");
  const Ensemble& ensemble = view.get_pointer<View>()->ensemble;
  require(ensemble.oldest <= time && time < (1LL << 60), "time is out of range");
  return ensemble;
}

Recall recall_of(RecallState& state, const RecentRows& live) {
  auto& [views, odds, use, watch] = state;
  require(odds.size() == std::ssize(views) && use.size() == odds.size() && watch.size() == kWatched,
          "recall's arrays do not fit together");
  Recall recall{{}, {odds.mutable_data(), views.size()}, use.mutable_data(), watch.mutable_data()};
  for (const auto& [view, time] : views) {
    const Ensemble& frozen = ensemble_at(view, time);
    require(frozen.memory.width <= live.width && frozen.memory.classes <= live.classes,
            "a concept does not fit the rows");
    recall.concepts.push_back({&frozen, time});
  }
  return recall;
}

RawRows raw_rows(const Array<double>& rows, Index count, Index width) {
  if (count == 0) return {};
  require(rows.ndim() == 2 && rows.shape(0) == count && rows.shape(1) >= width,
          "the rows do not fit");
  return {rows.data(), rows.shape(1)};
}

py::capsule view_ensemble(const std::vector<py::capsule>& capsules, RecentRowsState recent,
                          Index classes, PoolState pool, RecallState recall, Index oldest,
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
  const Ensemble ensemble{members,
                          ring,
                          pool_of(pool, opinions, classes),
                          recall_of(recall, ring),
                          {period, origin, delay},
                          oldest,
                          threads};
  return py::capsule(new View{{capsules, recent, pool, recall}, ensemble}, kViewName,
                     [](void* view) { delete static_cast<View*>(view); });
}

// The next two serve a single row, and so take and make no more arrays than they must.
Array<double> predict_row(const py::capsule& view, Index time, const py::handle& any_row) {
  const Ensemble& ensemble = ensemble_at(view, time);
  const auto row = as_array<double>(any_row);
  Array<double> probabilities({Index{1}, ensemble.memory.classes});
  const Index after[] = {0};
  const LabelledBatch batch{{},   nullptr, nullptr, 0, raw_rows(row, 1, ensemble.memory.width),
                            after};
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
  require(ensemble.memory.rows && 0 <= label && label < ensemble.memory.classes,
          "the label cannot be learned");
  std::vector<double> probabilities(ensemble.memory.classes);
  const LabelledBatch batch{raw_rows(row, 1, ensemble.memory.width), &label, &weight, 1, {}, {}};
  const ReleasedGil release;
  const Uninterrupted whole;
  run_ensemble(ensemble, batch, time, probabilities.data());
  return likeliest_class(probabilities.data(), ensemble.memory.classes);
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
  require(!weights || weights->size() == count, "labels and weights do not fit together");
  require(count == 0 || ensemble.memory.rows, "a frozen ensemble cannot learn");
  const LabelledBatch batch{raw_rows(rows, count, width),
                            span_within(labels, 0, classes - 1, "a label is out of range").data(),
                            weights ? weights->data() : nullptr,
                            count,
                            raw_rows(queries, after.size(), width),
                            span_within(after, 0, count, "a query's place is out of range")};
  require(std::is_sorted(batch.after.begin(), batch.after.end()), "queries must be in order");
  Array<double> probabilities({count + after.size(), classes});
  double* output = probabilities.mutable_data();
  const ReleasedGil release;
  run_ensemble(ensemble, batch, time, output);
  return probabilities;
}

// The likeliest class of each row; -1 if it gives none a chance. NumPy is slow on short rows.
Array<Index> likeliest(const MatrixView& probabilities) {
  Array<Index> codes(probabilities.rows());
  Index* code = codes.mutable_data();
  for (Index i = 0; i < probabilities.rows(); ++i)
    code[i] = likeliest_class(probabilities.row(i).data(), probabilities.cols());
  return codes;
}

auto compare_window(const VectorView& errors, double level, double variance, double rows) {
  require(errors.size() >= kWindowParts, "there are too few errors");
  const auto [whole, worst, square, bursts] = compare_errors(errors, {level, variance, rows});
  return std::tuple(std::pair(whole.level, whole.score),
                    std::tuple(worst.level, worst.score, worst.onset), square, bursts);
}

}  // namespace

RecentRows recent_rows_of(RecentRowsState& state, Index classes) {
  auto& [rows, inputs, labels, weights, mistakes, scaling] = state;
  const Index capacity = labels.size(), width = scaling.size() / kScalingRows;
  const Index kept = rows.ndim() == 2 && rows.shape(0) == 0 ? 0 : capacity;  // none, if frozen
  require(std::has_single_bit<std::size_t>(capacity) && capacity >= 8 &&
              weights.size() == capacity && mistakes.size() == capacity &&
              has_shape(rows, {kept, width}) && has_shape(inputs, {kept, width + 1}) &&
              has_shape(scaling, {kScalingRows, width}),
          "the recent rows' arrays do not fit together");
  return {kept > 0 ? rows.mutable_data() : nullptr,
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
  export_constants(module, {{"MAX_OPINIONS", kMaxOpinions},
                            {"WINDOW_PARTS", kWindowParts},
                            {"ABSENT_ROWS", kAbsentRows},
                            {"SUSPENDED_ROWS", kSuspendedRows},
                            {"LATE_PERIOD", kLatePeriod},
                            {"LEAST_TRUST", kLeastTrust},
                            {"KEEPER", kKeeper},
                            {"AUDITED", kAudited},
                            {"ERROR", kError},
                            {"WORTH", kWorth},
                            {"CORRECTS", kCorrects},
                            {"TALLIES", kTallies},
                            {"NOISE", kNoise},
                            {"ESTIMATES", kEstimates},
                            {"SAVED_MISTAKES", kSavedMistakes},
                            {"WATCHED", kWatched}});
  module.attr("SURE") = kSure;
  module.def("outputs_for", &outputs_for, "classes"_a);
  module.def("likeliest", &likeliest, "probabilities"_a);
  module.def("compare_errors", &compare_window, "errors"_a, "level"_a, "variance"_a, "rows"_a);
  module.def("python_member", &python_member, "function"_a, "opinions"_a, "width"_a, "classes"_a);
  module.def("resting_member", &resting_member, "opinions"_a, "width"_a, "classes"_a);
  module.def("view_ensemble", &view_ensemble, "members"_a, "recent"_a.noconvert(), "classes"_a,
             "pool"_a.noconvert(), "recall"_a.noconvert(), "oldest"_a, "lateness"_a, "threads"_a);
  module.def("predict_row", &predict_row, "view"_a, "time"_a, "row"_a);
  module.def("learn_row", &learn_row, "view"_a, "time"_a, "row"_a, "label"_a, "weight"_a);
  module.def("advance_ensemble", &advance, "view"_a, "time"_a, "rows"_a, "labels"_a, "weights"_a,
             "queries"_a, "after"_a);
}

}  // namespace gemcore
