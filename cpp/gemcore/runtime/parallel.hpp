// The one parallel loop, and the hook through which long work can be interrupted.
#pragma once

#include <algorithm>
#include <functional>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// Runs body(0) ... body(count - 1) on at most `threads` threads, with subnormals flushed to zero.
// `seconds` is a rough estimate of the whole loop's serial time: short loops stay on this thread.
// The calls must not depend on each other. An exception from one is rethrown after the loop.
void parallel_for(Index count, double seconds, int threads, const std::function<void(Index)>& body);

// parallel_for over ranges of at most `size` of `count` items, as body(first, length).
template <class Body>
void parallel_ranges(Index count, Index size, double seconds_each, int threads, Body body) {
  parallel_for((count + size - 1) / size, seconds_each * static_cast<double>(count), threads,
               [&](Index i) { body(i * size, std::min(size, count - i * size)); });
}

// The most threads that OpenMP allows this thread to start; 1 without OpenMP.
int thread_limit();

// Throws if the host wants the work stopped. Cheap enough to call every few microseconds, from any
// thread; only the thread that entered the library acts on it.
void check_interrupt();

// While one lives, check_interrupt does nothing: for work that must not be left half done.
struct Uninterrupted {
  Uninterrupted();
  ~Uninterrupted();
};

// Sets the function that check_interrupt calls, and makes OpenMP safe across fork().
void initialise_runtime(void (*interrupt_handler)());

}  // namespace gemcore
