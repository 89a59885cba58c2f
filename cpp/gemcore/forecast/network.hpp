// A small network with two outputs, which learns by Adam from its latest rows and from older ones.
#pragma once

#include <array>
#include <cstdint>

#include "gemcore/forecast/storage.hpp"
#include "gemcore/simd/lanes.hpp"

namespace gemcore {

class Network {
 public:
  // An outcome, and the size of an error.
  using Outputs = std::array<double, 2>;

  // It keeps `capacity` rows to learn from again.
  Network(Storage& storage, const std::string& name, Index inputs, Index capacity,
          std::uint64_t seed);

  Outputs predict(const double* inputs) const;

  // With `is_robust` the first output tends to the median, and without to the mean. If it
  // `may_settle`, it works half as hard once it has long had no cause to forget.
  void learn(const double* inputs, const Outputs& targets, double weight, bool is_robust,
             bool may_settle);

  // From now on, old rows are learned again only as far back as `rows`.
  void forget_beyond(double rows);

 private:
  struct Totals {
    double rows, usable, steps;
  };

  void start();
  void step(float rate, bool is_robust);
  void standardise(const double* values, Index first, Index count, float* standard) const;

  Index inputs_;
  std::uint64_t seed_;
  Totals* totals_;
  Eigen::Map<Matrix> rows_;    // the weight, the targets, the inputs
  Eigen::Map<Matrix> scales_;  // by target and input: the mean, the variance, 1 / the spread
  // A Lanes for each row: the second layer by first unit, the outputs, the first layer by input.
  Eigen::Map<MatrixF> weights_, averaged_, momentum_, squares_;
};

}  // namespace gemcore
