// What a search minimises, and the conditions that its answer must meet.
#pragma once

#include <compare>
#include <functional>
#include <optional>
#include <vector>

#include "gemcore/surface.hpp"

namespace gemcore {

// A smaller violation wins, then a smaller value. A violation is 0 if all is well, below 1 if the
// point only lacks support, and at least 1 if it breaks a limit or a constraint.
struct Score {
  double violation, value;
  auto operator<=>(const Score&) const = default;
};

// The points within `radius` of one of `rows`, after x -> (x - shift) * whitening.
struct Support {
  Vector shift;
  Matrix whitening, rows;
  double radius;
};

struct Limit {
  Surface surface;
  double low, high;
};

struct Goal {
  // The value is sum_m weights[m] * members[m](x) + sum_j pull[j] * (x[j] - anchor[j])^2.
  std::vector<Surface> members;
  Vector weights;
  Vector anchor, pull;  // both may be empty

  std::vector<Limit> limits;
  std::optional<Support> support;
  // By how much each row breaks the user's constraints. It is called on the calling thread only.
  std::function<Vector(const Matrix&)> constraints;

  double seconds_per_point() const;
  void score(const MatrixView& points, std::vector<Score>& scores) const;
};

// The box that is searched. Searches move freely in it, and points are snapped to be scored.
struct Box {
  Vector lower, upper;
  std::vector<Index> integers;
  std::vector<std::vector<Index>> categories;  // the one-hot columns of each categorical setting

  Matrix snapped(Matrix points) const;
  void score(const Goal& goal, const Matrix& points, std::vector<Score>& scores) const;
};

}  // namespace gemcore
