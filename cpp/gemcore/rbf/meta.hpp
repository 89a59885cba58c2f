// GeM-EA's meta-learned surrogate: stages 2 and 3 of section 2.1 of the paper.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "gemcore/regress/mean_function.hpp"

namespace gemcore {

struct Task {
  MatrixView x;
  Vector y;
};

struct MetaOptions {
  Index centres;
  double ridge;
  double inner_rate, meta_rate;  // alpha and beta; 0 skips that level
  bool residual;
};

// Fits the network to `current`. Its centres start from those of `prior`, are meta-learned over
// the `related` tasks, and are then adapted. Every task has at least one row.
Fitted fit_meta_network(const Task& current, const std::vector<Task>& related,
                        const std::optional<MeanFunction>& prior, const MetaOptions& options,
                        std::uint64_t seed);

}  // namespace gemcore
