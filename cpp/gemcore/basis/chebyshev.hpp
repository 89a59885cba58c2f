// Products of Chebyshev polynomials in one or two inputs: the features of the long memory.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "gemcore/simd/point_blocks.hpp"

namespace gemcore {

inline constexpr Index kHighestDegree = 8, kDegrees = kHighestDegree + 1;

// A row for each feature. It holds two places in a table of polynomials, whose product the feature
// is. The place of input j's polynomial of degree k is j * kDegrees + k.
using Terms = MatrixOf<Index>;

// The inputs that these terms read, each with its highest degree.
std::vector<std::pair<Index, Index>> inputs_read(const Terms& terms, Index inputs);

// Calls store(k, T_k(u)) for each degree. Above the second they stay as they are at ±1, since they
// would run wild outside the data. `near` is u clipped to there.
template <class Value, class Store>
void for_each_degree(const Value& u, const Value& near, const Store& store,
                     Index highest = kHighestDegree) {
  Value below = near, last = 2 * near * near - 1;
  store(0, Value(0 * near + 1));
  store(1, u);
  store(2, Value(2 * u * u - 1));
  for (Index k = 3; k <= highest; ++k) {
    const Value next = 2 * near * last - below;
    below = last;
    store(k, last = next);
  }
}

// With f a point's features: coefficients . f + caution * |doubt * f|. The rows of `doubt` are
// those of a square root of the coefficients' covariance, so the last factor is a standard error.
struct Series {
  Terms terms;
  Vector coefficients;
  Matrix doubt;
  double caution = 0;

  PerPoint evaluate(const PointBlock& u) const;
};

}  // namespace gemcore
