// How well logged rows cover the box that is searched.
#pragma once

#include <cstdint>

#include "gemcore/search/goal.hpp"

namespace gemcore {

// Rounding keeps a tie among columns from being exact; this is how thin one is taken to be.
inline constexpr double kThinnestTie = 1e-4;

// The distance from some of the rows to the nearest row that differs; 0 if none does.
Vector spacing(const MatrixView& rows);

// Whether the `settings` columns of `x`, which has no NaN, are free of ties and leave no gap in
// their ranges.
bool fills_its_box(const MatrixView& x, const std::vector<Index>& settings, const Box& box,
                   std::uint64_t seed);

}  // namespace gemcore
