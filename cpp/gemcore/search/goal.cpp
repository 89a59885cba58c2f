#include "gemcore/search/goal.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gemcore {
namespace {

PerPoint value_of(const Goal& goal, const PointBlock& block) {
  PerPoint value = goal.objective.evaluate_block(block);
  for (Index j = 0; j < goal.pull.size(); ++j) {
    value += goal.pull[j] * (block.col(j) - goal.anchor[j]).square();
  }
  return value;
}

PerPoint excess_over(const std::vector<Limit>& limits, const PointBlock& block) {
  PerPoint excess = PerPoint::Zero();
  for (const Limit& limit : limits) {
    const PerPoint y = limit.outcome.evaluate_block(block);
    const Warp& range = limit.outcome.members[0].warp;
    excess += (limit.low - y).max(y - limit.high).max(0.0) / (range.high - range.low);
  }
  return excess;
}

PerPoint distance_outside(const std::vector<Support>& supports, const PointBlock& block) {
  PerPoint outside = PerPoint::Zero();
  for (const Support& support : supports) {
    const PointBlock centred = block.rowwise() - support.shift.transpose().array();
    PointBlock whitened(kBlockPoints, support.whitening.cols());
    sums_with_rows(centred, support.whitening.transpose(), kProduct,
                   [&](Index k, const PerPoint& sum) { whitened.col(k) = sum; });
    outside += (nearest_squared_distance(whitened, support.rows).sqrt() - support.radius).max(0.0);
  }
  return outside;
}

}  // namespace

Index Scores::best() const {
  // Two passes that vectorise are quicker than one that compares whole scores.
  const double least = violation.head(count).minCoeff();
  double lowest = std::numeric_limits<double>::infinity();
#pragma omp simd reduction(min : lowest)
  for (Index i = 0; i < count; ++i) {
    const double own = value.data()[i];
    const bool leads = (violation.data()[i] == least) & (own < lowest);
    lowest = leads ? own : lowest;
  }
  Index i = 0;
  while (i + 1 < count && (value[i] != lowest || violation[i] != least)) ++i;
  return i;
}

Index Scores::worst() const {
  Index worst = 0;
  for (Index i = 1; i < count; ++i) worst = (*this)[worst] < (*this)[i] ? i : worst;
  return worst;
}

void Goal::score(const PointBlocks& points, Scores& scores) const {
  scores.count = points.count;
  scores.violation.resize(padded(points.count));
  scores.value.resize(padded(points.count));
  const Vector broken = constraints ? constraints(points.rows()) : Vector();
  for (Index first = 0; first < points.count; first += kBlockPoints) {
    const PointBlock& block = points.blocks[first / kBlockPoints];
    const Index count = std::min(kBlockPoints, points.count - first);
    PerPoint violation = PerPoint::Zero();
    if (!limits.empty() || constraints || !supports.empty()) {
      PerPoint excess = excess_over(limits, block);
      if (constraints) excess.head(count) += broken.segment(first, count).array();
      const PerPoint outside = distance_outside(supports, block);
      violation = (excess > 0).select(1 + excess, outside / (1 + outside));
    }
    scores.violation.segment<kBlockPoints>(first) = violation;
    scores.value.segment<kBlockPoints>(first) = value_of(*this, block);
  }
}

Matrix Box::clipped(Matrix points) const {
  for (auto point : points.rowwise())
    point = point.cwiseMax(lower.transpose()).cwiseMin(upper.transpose());
  return points;
}

PointBlocks Box::snapped(PointBlocks points) const {
  for (Index i = 0; i < points.count; ++i) {
    auto point = points.blocks[i / kBlockPoints].row(i % kBlockPoints);
    for (const Index j : integers) point[j] = std::round(point[j]);
    for (const std::vector<Index>& columns : categories) {
      const Index chosen =
          *std::ranges::max_element(columns, {}, [&](Index j) { return point[j]; });
      for (const Index j : columns) point[j] = j == chosen;
    }
  }
  return points;
}

void Box::score(const Goal& goal, const PointBlocks& points, Scores& scores) const {
  if (integers.empty() && categories.empty()) return goal.score(points, scores);
  goal.score(snapped(points), scores);
}

}  // namespace gemcore
