#include <numeric>

#include "bindings/members.hpp"
#include "gemcore/classify/boosting.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

using MapState = std::tuple<Array<Index>, Array<float>, Index>;
using ShapeState = std::tuple<int, int, Index, float>;
using TreesState = std::tuple<Array<std::int32_t>, Array<float>, Index>;

constexpr Index kSplitFields = sizeof(Splits) / sizeof(Splits::feature);

FeatureMap map_of(const MapState& state) {
  const auto& [feature, code, features] = state;
  require(code.size() == feature.size() && 0 <= features && features <= feature.size(),
          "the features' arrays do not fit together");
  return {span_within(feature, 0, features - 1, "a feature is out of range"), code.data(),
          features};
}

TreeShape shape_of(const ShapeState& state) {
  const auto [leaves, edges, sample_rows, rate] = state;
  require(2 <= leaves && leaves <= kLeaves && 2 <= edges && edges < kBins && sample_rows > 0,
          "a tree's shape is out of range");
  return {leaves, edges, sample_rows, rate};
}

Trees trees_of(const TreesState& state, Index features) {
  const auto& [splits, values, classes] = state;
  require(classes > 1 && values.ndim() == 3 &&
              has_shape(values, {values.shape(0), kLeaves, score_width(classes)}) &&
              has_shape(splits, {values.shape(0), kSplitFields, kLeaves}),
          "the trees' arrays do not fit together");
  const Trees trees{reinterpret_cast<const Splits*>(splits.data()), values.data(), values.shape(0),
                    classes};
  std::uint32_t largest = 0;
  for (const Splits& tree : std::span(trees.splits, trees.count)) {
    largest = std::max(largest, Eigen::Array<std::uint32_t, kLeaves, 1>::Map(
                                    reinterpret_cast<const std::uint32_t*>(tree.feature))
                                    .maxCoeff());
  }
  require(trees.count == 0 || largest < features, "a split's feature is out of range");
  return trees;
}

std::vector<Index> inputs_asked(const Forest& forest) {
  std::vector<char> is_asked(forest.map.features);
  for (const Trees& trees : {forest.present, forest.earlier}) {
    for (const Splits& tree : std::span(trees.splits, trees.count)) {
      for (Index s = 0; s < kLeaves && tree.left_leaves[s] != 0; ++s) is_asked[tree.feature[s]] = 1;
    }
  }
  std::vector<Index> inputs;
  for (Index j = 0; j < std::ssize(forest.map.feature); ++j) {
    if (is_asked[forest.map.feature[j]]) inputs.push_back(j);
  }
  return inputs;
}

py::capsule forest_member(const MapState& map_state, const TreesState& present,
                          const TreesState& earlier, Index fitted, Index classes) {
  const FeatureMap map = map_of(map_state);
  Forest forest{map, {}, trees_of(present, map.features), trees_of(earlier, map.features), fitted};
  for (const Trees& trees : {forest.present, forest.earlier}) {
    require(trees.count == 0 || trees.classes <= classes, "the trees have too many classes");
  }
  forest.inputs = inputs_asked(forest);
  const Member member{1, 1e-9 * forest.present.count, std::bind_front(run_forest, forest)};
  return member_capsule(member, std::ssize(map.feature), classes,
                        py::make_tuple(map_state, present, earlier));
}

Index whole_blocks(Index rows) { return (rows + kTreeBlock - 1) / kTreeBlock * kTreeBlock; }

// The features and the scores of the chosen raw rows, by column and by row, filled up to whole
// blocks.
std::pair<MatrixF, MatrixF> score_rows(const MapState& map_state, const TreesState& trees_state,
                                       const MatrixView& rows, const Array<Index>& chosen,
                                       int threads) {
  const FeatureMap map = map_of(map_state);
  const Trees trees = trees_of(trees_state, map.features);
  require(rows.cols() == std::ssize(map.feature), "the rows do not fit the features");
  const auto slots = span_within(chosen, 0, rows.rows() - 1, "a row is out of range");
  const Index total = std::ssize(slots), stride = whole_blocks(total);
  MatrixF features(map.features, stride),
      scores = MatrixF::Zero(stride, score_width(trees.classes));
  const ReleasedGil release;
  std::vector<Index> inputs(rows.cols());
  std::iota(inputs.begin(), inputs.end(), 0);
  features.rightCols(stride - total).setZero();
  const double seconds = 2e-9 * static_cast<double>(rows.cols() + trees.count);
  parallel_ranges(total, kTreeBlock, seconds, threads, [&](Index start, Index count) {
    const double* block[kTreeBlock];
    for (Index i = 0; i < count; ++i) block[i] = rows.row(slots[start + i]).data();
    write_features(map, inputs, std::span(block, count), {features.data() + start, stride});
    add_scores(trees, {features.data() + start, stride}, count, scores.row(start).data());
  });
  return {std::move(features), std::move(scores)};
}

using RowsState = std::tuple<Array<float>, Array<std::int32_t>, Array<float>, Array<float>>;

std::pair<Array<std::int32_t>, Array<float>> boost_trees(
    RowsState state, const Array<bool>& is_category, Index classes, const ShapeState& shape,
    const Array<double>& priorities, Array<double> gains, std::uint64_t seed, Index trees) {
  auto& [features, labels, weights, scores] = state;
  const Index count = weights.size(), stride = labels.size(), width = is_category.size();
  require(count % kTreeBlock == 0 && count <= stride && has_shape(features, {width, stride}) &&
              classes > 1 && has_shape(scores, {stride, score_width(classes)}) &&
              priorities.size() == width && gains.size() == width && trees >= 0,
          "the stored rows' arrays do not fit together");
  const auto codes = Eigen::ArrayXi::Map(labels.data(), count);
  require(count > 0 && codes.minCoeff() >= 0 && codes.maxCoeff() < classes,
          "a label is out of range");
  require((Vector::Map(priorities.data(), width).array() > 0).all(), "a priority is not positive");
  const TrainingRows rows{{features.data(), stride},
                          {is_category.data(), static_cast<std::size_t>(width)},
                          labels.data(),
                          weights.data(),
                          scores.mutable_data(),
                          count,
                          classes};
  Array<std::int32_t> splits({trees, kSplitFields, kLeaves});
  Array<float> values({trees, kLeaves, score_width(classes)});
  const auto work = std::bind_front(boost, rows, shape_of(shape), priorities.data(), seed, trees,
                                    reinterpret_cast<Splits*>(splits.mutable_data()),
                                    values.mutable_data(), gains.mutable_data());
  without_gil([&] { parallel_for(1, 0, 1, [&](Index) { work(); }); });
  return {splits, values};
}

}  // namespace

void bind_trees(py::module_& module) {
  module.attr("LEAVES") = kLeaves;
  module.attr("SPLIT_FIELDS") = kSplitFields;
  module.attr("TREE_BLOCK") = kTreeBlock;
  module.def("score_width", &score_width, "classes"_a);
  module.def("forest_member", &forest_member, "features"_a.noconvert(), "present"_a.noconvert(),
             "earlier"_a.noconvert(), "fitted"_a, "classes"_a);
  module.def("score_rows", &score_rows, "features"_a, "trees"_a, "rows"_a, "chosen"_a,
             "threads"_a = 1);
  module.def("boost_trees", &boost_trees, "rows"_a.noconvert(), "is_category"_a, "classes"_a,
             "shape"_a, "priorities"_a, "gains"_a.noconvert(), "seed"_a, "trees"_a);
  module.def(
      "tree_seconds",
      [](const ShapeState& shape, Index rows, Index features, Index classes) {
        return tree_seconds(shape_of(shape), rows, features, classes);
      },
      "shape"_a, "rows"_a, "features"_a, "classes"_a);
}

}  // namespace gemcore
