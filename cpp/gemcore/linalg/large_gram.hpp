// A'A for hundreds of columns, at which it pays to pack them first.
#pragma once

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// If `rounded`, a few hundred rows at a time are summed in single precision, which is twice as
// quick. An entry is then out by about 1e-7 of the diagonal. Threads change no sum.
Matrix large_gram(const MatrixView& a, bool rounded, int threads);

}  // namespace gemcore
