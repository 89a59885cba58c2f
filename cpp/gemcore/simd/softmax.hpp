// From the scores of classes to their probabilities and back, sixteen at a time.
#pragma once

#include <bit>
#include <limits>

#include "gemcore/simd/exponential.hpp"
#include "gemcore/simd/lanes.hpp"

namespace gemcore {

// How many Lanes hold `count` floats.
inline Index lanes_for(Index count) { return (count + kLanes - 1) / kLanes; }

// Of values that are at most 0.
inline Lanes exponential(Lanes values) {
  exponentiate(values);
  return values;
}

// Of positive, finite values, to within 2e-6. Eigen's takes twice as long for its last digits.
inline Lanes logarithm(const Lanes& values) {
  constexpr auto kRootOfHalf = std::bit_cast<std::int32_t>(0.70710678f);
  Lanes exponent, rest;
#pragma omp simd
  for (Index i = 0; i < kLanes; ++i) {
    const auto bits = std::bit_cast<std::int32_t>(values[i]), power = (bits - kRootOfHalf) >> 23;
    exponent[i] = static_cast<float>(power);
    rest[i] = std::bit_cast<float>(bits - power * (1 << 23));
  }
  const Lanes ratio = (rest - 1) / (rest + 1), square = ratio.square();  // the series of atanh
  return exponent * std::numbers::ln2_v<float> + ratio * (2 + square * (2 / 3.f + square * 0.4f));
}

// Both arrays hold whole Lanes. The places after the first `classes` get next to nothing.
inline void softmax(const float* scores, Index classes, float* chances) {
  const Index last = (lanes_for(classes) - 1) * kLanes;
  Lanes tail;
#pragma omp simd
  for (int i = 0; i < kLanes; ++i) {
    const float score = scores[last + i];
    tail[i] = i < static_cast<int>(classes - last) ? score : std::numeric_limits<float>::lowest();
  }
  Lanes tops = tail;
  for (Index c = 0; c < last; c += kLanes) tops = tops.max(Lanes::Map(scores + c));
  const float top = tops.maxCoeff();
  Lanes totals = Lanes::Map(chances + last) = exponential(tail - top);
  for (Index c = 0; c < last; c += kLanes) {
    totals += Lanes::Map(chances + c) = exponential(Lanes::Map(scores + c) - top);
  }
  const float share = 1 / totals.sum();
  for (Index c = 0; c <= last; c += kLanes) Lanes::Map(chances + c) *= share;
}

// Eigen's sum depends on where in memory the values lie, which must not change a row's answer.
inline float sum_in_order(const float* values, Index count) {
  Index i = count - count % kLanes;
  Lanes sums = Lanes::Zero();
  for (Index first = 0; first < i; first += kLanes) sums += Lanes::Map(values + first);
  float sum = i > 0 ? sums.sum() : 0;
  for (; i < count; ++i) sum += values[i];
  return sum;
}

// Adds up each of sixteen Lanes. Sums of neighbours share their shuffles, as sixteen separate sums
// cannot.
inline Lanes lane_sums(const Lanes* sixteen) {
  const auto halve = [](const float* __restrict values, float* __restrict sums, int count) {
#pragma omp simd
    for (int i = 0; i < count; ++i) sums[i] = values[2 * i] + values[2 * i + 1];
  };
  float eighths[8 * kLanes], quarters[4 * kLanes], halves[2 * kLanes];
  Lanes sums;
  halve(sixteen->data(), eighths, 8 * kLanes);
  halve(eighths, quarters, 4 * kLanes);
  halve(quarters, halves, 2 * kLanes);
  halve(halves, sums.data(), kLanes);
  return sums;
}

// Calls store(i, the sum of term(i)) for each i < count.
template <class Term, class Store>
void sum_each(Index count, const Term& term, const Store& store) {
  Lanes terms[kLanes];
  for (Index first = 0; first < count; first += kLanes) {
    const Index used = std::min(kLanes, count - first);
    for (Index i = 0; i < kLanes; ++i) terms[i] = i < used ? Lanes(term(first + i)) : Lanes::Zero();
    const Lanes sums = lane_sums(terms);
    for (Index i = 0; i < used; ++i) store(first + i, sums[i]);
  }
}

}  // namespace gemcore
