// Whether a surrogate's errors on rows that it had not yet learned show a change.
#pragma once

#include <optional>
#include <utility>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

inline constexpr Index kHistoryRows = 300;  // of errors that are kept, beside the newest step's

// The present regime's errors, oldest first.
struct ResidualHistory {
  VectorView errors;                  // in standard deviations, as the surrogate gave them
  VectorView spreads;                 // those standard deviations, in the model's units
  Eigen::Ref<const Indices> numbers;  // of the rows, rising; -1 where an error is no sign of drift
};

// The severity and the first row of a change in, or shortly before, the rows numbered from
// `since`. `stand_in` errors serve while the earlier ones are too few. `inputs` are the regime's
// rows, newest first, and the newest has the number `clock` - 1.
std::optional<std::pair<double, Index>> find_change(const ResidualHistory& history, Index since,
                                                    const VectorView& stand_in,
                                                    const MatrixView& inputs, Index clock);

}  // namespace gemcore
