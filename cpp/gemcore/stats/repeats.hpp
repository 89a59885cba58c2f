// Finding rows that have been logged before.
#pragma once

#include <cstdint>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

using Keys = VectorOf<std::uint64_t>;

// A hash of each row's values.
Keys row_keys(const MatrixView& x);

// Two rows: where each key first occurs, and how often it has occurred before.
MatrixOf<Index> find_repeats(const Eigen::Ref<const Keys>& keys);

}  // namespace gemcore
