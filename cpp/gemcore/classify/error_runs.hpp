// The arithmetic of ErrorDrift: in which stretch of a window do the errors stand out most?
#pragma once

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// A window is cut into so many parts, and a rise is looked for in every run of consecutive ones.
inline constexpr Index kWindowParts = 10;

struct ErrorBaseline {
  double level;
  double variance;  // of an error, as if errors were independent
  double rows;      // behind the level; 0 if there is none
};

struct ErrorRun {
  double level;
  double score;  // the signed square of a z-score against the baseline; 0 without one
  Index onset;   // its first row
};

struct WindowErrors {
  ErrorRun whole, worst;
  double square;  // the mean square of an error
  double bursts;  // the variance of an error, as the parts' sums show it
};

// There must be at least kWindowParts errors, none negative.
WindowErrors compare_errors(const VectorView& errors, const ErrorBaseline& baseline);

}  // namespace gemcore
