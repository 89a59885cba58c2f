// The lower envelope of a few round bowls, on a warped outcome: a model of separate optima that
// can place one from rows that are all far from it.
#pragma once

#include <cstdint>
#include <optional>

#include "gemcore/regress/mean_function.hpp"

namespace gemcore {

struct BowlFit {
  MeanFunction function;
  Matrix bottoms;    // each bowl's lowest point among the rows' ranges
  Vector std_error;  // the standard error of each bowl's depth there
};

// Bowls are round once each input is divided by its entry in `units`. The fit goes on from
// `previous` and tries `attempts` ways of adding a bowl. Requires rows_per_bowl rows.
BowlFit fit_bowls(const MatrixView& x, const VectorView& y, const VectorView& units,
                  const std::optional<MeanFunction>& previous, int attempts, std::uint64_t seed);

}  // namespace gemcore
