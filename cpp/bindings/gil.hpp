// Letting go of the GIL for the numerics, and taking it back to call Python from within them.
#pragma once

#include <pybind11/pybind11.h>

#include "gemcore/runtime/floating_point.hpp"

namespace gemcore {

inline thread_local unsigned callers_float_flags = float_flags() & ~kFlushSubnormals;

class ReleasedGil {
 public:
  ReleasedGil() { callers_float_flags = float_flags(); }
  ~ReleasedGil() { PyEval_RestoreThread(state_); }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// Python code runs with the floating-point flags that its caller had.
class HeldGil {
  ScopedFloatFlags flags_{callers_float_flags};
  pybind11::gil_scoped_acquire gil_;
};

// Pass to `def` to release the GIL once the arguments are converted.
using WithoutGil = pybind11::call_guard<ReleasedGil>;

// For functions that must also touch Python objects.
template <class Work>
auto without_gil(Work work) {
  const ReleasedGil release;
  return work();
}

}  // namespace gemcore
