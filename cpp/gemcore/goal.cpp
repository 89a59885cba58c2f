#include "gemcore/goal.hpp"

#include <algorithm>
#include <cmath>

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

}  // namespace

PerPoint Blend::evaluate_block(const PointBlock& block) const {
  PerPoint sum = PerPoint::Zero();
  for (Index m = 0; m < weights.size(); ++m) {
    if (weights[m] != 0) sum += weights[m] * members[m].evaluate_block(block);
  }
  return sum;
}

double Goal::seconds_per_point() const {
  double seconds = 0;
  for (const Surface& member : objective.members) seconds += member.seconds_per_point();
  return seconds;
}

void Goal::score(const MatrixView& points, std::vector<Score>& scores) const {
  scores.resize(points.rows());
  for_each_block(points, [&](const PointBlock& block, Index first, Index count) {
    const PerPoint value = value_of(*this, block), excess = excess_over(limits, block);
    for (Index lane = 0; lane < count; ++lane) scores[first + lane] = {excess[lane], value[lane]};
  });
  if (limits.empty() && !constraints && supports.empty()) return;

  Vector broken = Vector::Zero(points.rows()), outside = broken;
  if (constraints) broken = constraints(points);
  for (const Support& support : supports) {
    const Matrix whitened = (points.rowwise() - support.shift.transpose()) * support.whitening;
    const Vector distance = nearest_rows(whitened, support.rows).squared_distance.cwiseSqrt();
    outside.array() += (distance.array() - support.radius).max(0.0);
  }
  for (Index i = 0; i < points.rows(); ++i) {
    const double excess = scores[i].violation + broken[i];
    scores[i].violation = excess > 0 ? 1 + excess : outside[i] / (1 + outside[i]);
  }
}

Matrix Box::clipped(Matrix points) const {
  for (auto point : points.rowwise())
    point = point.cwiseMax(lower.transpose()).cwiseMin(upper.transpose());
  return points;
}

Matrix Box::snapped(Matrix points) const {
  for (auto point : points.rowwise()) {
    for (const Index j : integers) point[j] = std::round(point[j]);
    for (const std::vector<Index>& columns : categories) {
      const Index chosen =
          *std::ranges::max_element(columns, {}, [&](Index j) { return point[j]; });
      for (const Index j : columns) point[j] = j == chosen;
    }
  }
  return points;
}

void Box::score(const Goal& goal, const MatrixView& points, std::vector<Score>& scores) const {
  if (integers.empty() && categories.empty()) return goal.score(points, scores);
  goal.score(snapped(points), scores);
}

}  // namespace gemcore
