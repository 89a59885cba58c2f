// The long memory's fitted function, followed a row at a time through its dead times and lags.
#pragma once

#include "gemcore/basis/filters.hpp"
#include "gemcore/forecast/storage.hpp"
#include "gemcore/stats/points.hpp"

namespace gemcore {

struct Process {
  struct Input {
    double shift, scale, dead_time;
  };
  struct Feature {
    double weight, retention;
  };

  Process(Storage& storage, Index width, Index count)
      : offset(storage.record<double>("process.offset")),
        inputs(storage.records<Input>("process.inputs", width)),
        terms(storage.matrix<Index>("process.terms", count, 2)),
        features(storage.records<Feature>("process.features", count)),
        lagged(storage.records<double>("process.lagged", count)) {}

  // `past(back, j)` is input j of the row that many before this. `state` is like `lagged`, and
  // moves on by a row; if it `is_cold` the process is taken to have settled.
  template <class Past>
  double next(const Past& past, double* state, bool is_cold) const {
    if (features.empty()) return 0;
    thread_local Vector workspace;
    workspace.resize(std::ssize(inputs) * kDegrees);
    double *table = workspace.data(), sum = *offset;
    for (Index j = 0; j < std::ssize(inputs); ++j) {
      const Input& input = inputs[j];
      const Index back = input.dead_time > 0 ? slot_of(input.dead_time, kLongestDelay + 1) : 0;
      const double u =
          std::clamp((past(back, j) - input.shift) * input.scale, -kInputReach, kInputReach);
      for_each_degree(u, std::clamp(u, -1.0, 1.0),
                      [&](Index k, double value) { table[j * kDegrees + k] = value; });
    }
    const Index* pair = terms.data();
    const double warmth = !is_cold;
#pragma omp simd reduction(+ : sum)
    for (std::size_t f = 0; f < features.size(); ++f) {
      const double now = table[pair[2 * f]] * table[pair[2 * f + 1]];
      state[f] = now + warmth * features[f].retention * (state[f] - now);
      sum += features[f].weight * state[f];
    }
    return sum;
  }

  double* offset;
  std::span<Input> inputs;
  Eigen::Map<Terms> terms;
  std::span<Feature> features;
  std::span<double> lagged;  // the features of the last row
};

}  // namespace gemcore
