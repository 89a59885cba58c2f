// The lower envelope of a few round bowls, on a warped outcome: a model of separate optima that
// can place one from rows that are all far from it.
#pragma once

#include <cstdint>
#include <optional>

#include "gemcore/surface.hpp"

namespace gemcore {

struct BowlFit {
  Surface surface;
  Matrix bottoms;  // each bowl's lowest point among the rows' ranges
  Vector doubt;    // the standard error of each bowl's depth there
};

// Bowls are round once each input is divided by its entry in `units`. The fit goes on from
// `previous` and tries `attempts` ways of adding a bowl. Requires rows_per_bowl rows.
BowlFit fit_bowls(const MatrixView& x, const VectorView& y, const VectorView& units,
                  const std::optional<Surface>& previous, int attempts, std::uint64_t seed);

}  // namespace gemcore
