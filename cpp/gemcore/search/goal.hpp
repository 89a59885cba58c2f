// What a search minimises, and the conditions that its answer must meet.
#pragma once

#include <functional>
#include <vector>

#include "gemcore/regress/mean_function.hpp"

namespace gemcore {

// A smaller violation wins, then a smaller value. A violation is 0 if all is well, below 1 if the
// point only lacks support, and at least 1 if it breaks a limit or a constraint.
struct Score {
  double violation, value;
  // Without short-circuits, so that loops over it vectorise.
  bool operator<(const Score& other) const {
    return (violation < other.violation) | ((violation == other.violation) & (value < other.value));
  }
};

// Of `count` points, then of the spare lanes of their last block.
struct Scores {
  Index count = 0;
  Eigen::ArrayXd violation, value;

  Score operator[](Index i) const { return {violation[i], value[i]}; }
  void set(Index i, Score score) {
    violation[i] = score.violation;
    value[i] = score.value;
  }
  Index best() const;
  Index worst() const;
};

// The points within `radius` of one of `rows`, after x -> (x - shift) * whitening.
struct Support {
  Vector shift;
  Matrix whitening, rows;
  double radius;
};

struct Limit {
  WeightedMean outcome;
  double low, high;
};

struct Goal {
  // The value is objective(x) + sum_j pull[j] * (x[j] - anchor[j])^2.
  WeightedMean objective;
  Vector anchor, pull;  // both may be empty

  std::vector<Limit> limits;
  std::vector<Support> supports;
  // By how much each row breaks the user's constraints. It is called on the calling thread only.
  std::function<Vector(const Matrix&)> constraints;

  void score(const PointBlocks& points, Scores& scores) const;
};

// The box that is searched. Searches move freely in it, and points are snapped to be scored.
struct Box {
  Vector lower, upper;
  std::vector<Index> integers;
  std::vector<std::vector<Index>> categories;  // the one-hot columns of each categorical setting

  Matrix clipped(Matrix points) const;
  PointBlocks snapped(PointBlocks points) const;
  void score(const Goal& goal, const PointBlocks& points, Scores& scores) const;
};

}  // namespace gemcore
