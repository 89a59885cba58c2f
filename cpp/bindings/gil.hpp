// Letting go of the GIL for the numerics, and taking it back to call Python from within them.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

#include "gemcore/runtime/floating_point.hpp"

namespace gemcore {

// For calls of Python's C interface, which throws nothing of its own. Before 3.14, Python ends a
// daemon thread that wants the GIL at exit by unwinding it, which aborts the process at the first
// destructor that needs Python. Such a thread waits here instead, as it does from 3.14 on.
template <class Call>
auto parking_at_exit(Call call) noexcept {
  try {
    return call();
  } catch (...) {
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

inline thread_local unsigned callers_float_flags = float_flags() & ~kFlushSubnormals;

class ReleasedGil {
 public:
  ReleasedGil() { callers_float_flags = float_flags(); }
  ~ReleasedGil() {
    parking_at_exit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// Python code runs with the floating-point flags that its caller had.
class HeldGil {
 public:
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  ScopedFloatFlags flags_{callers_float_flags};
  PyGILState_STATE state_ = parking_at_exit(PyGILState_Ensure);
};

// Requires the GIL.
template <class... Arguments>
pybind11::object call_python(pybind11::handle function, Arguments&&... arguments) {
  const pybind11::tuple packed = pybind11::make_tuple(std::forward<Arguments>(arguments)...);
  PyObject* result =
      parking_at_exit([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); });
  if (result == nullptr) throw pybind11::error_already_set();
  return pybind11::reinterpret_steal<pybind11::object>(result);
}

// Pass to `def` to release the GIL once the arguments are converted.
using WithoutGil = pybind11::call_guard<ReleasedGil>;

// For functions that must also touch Python objects.
template <class Work>
auto without_gil(Work work) {
  const ReleasedGil release;
  return work();
}

}  // namespace gemcore
