#include "gemcore/runtime/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#ifndef _WIN32
#include <pthread.h>
#endif
#endif

#include "gemcore/runtime/floating_point.hpp"

namespace gemcore {
namespace {

// Waking a sleeping thread costs tens of microseconds, and more on a busy machine.
// Callers estimate their time with AVX-512; narrower registers take longer.
constexpr double kSerialSeconds = EIGEN_MAX_STATIC_ALIGN_BYTES < 64 ? 2e-4 : 4e-4;
constexpr double kInstantSeconds = 1e-5;  // too short to be worth a look at the clock
constexpr auto kInterruptInterval = std::chrono::milliseconds(20);

void (*interrupt_handler)() = nullptr;
thread_local bool is_worker = false, is_uninterrupted = false;
[[maybe_unused]] bool pool_is_lost = false;

}  // namespace

int thread_limit() {
#ifdef _OPENMP
  return pool_is_lost || omp_in_parallel() ? 1 : omp_get_max_threads();
#else
  return 1;
#endif
}

void parallel_for(Index count, double seconds, int threads,
                  const std::function<void(Index)>& body) {
  const auto run = [&](Index i) {
    if (seconds > kInstantSeconds) check_interrupt();
    const ScopedFloatFlags flags(float_flags() | kFlushSubnormals);
    body(i);
  };
  const int team = static_cast<int>(std::min<Index>({count, threads, thread_limit()}));
  if (team <= 1 || seconds < kSerialSeconds) {
    for (Index i = 0; i < count; ++i) run(i);
    return;
  }
#ifdef _OPENMP
  std::exception_ptr failure;
  std::atomic<bool> failed = false;
#pragma omp parallel for schedule(dynamic) num_threads(team)
  for (Index i = 0; i < count; ++i) {
    if (failed) continue;
    is_worker = omp_get_thread_num() != 0;
    try {
      run(i);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
#endif
}

void check_interrupt() {
  thread_local std::chrono::steady_clock::time_point last_check;
  if (is_worker || is_uninterrupted || interrupt_handler == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_check < kInterruptInterval) return;
  last_check = now;
  interrupt_handler();
}

Uninterrupted::Uninterrupted() { is_uninterrupted = true; }
Uninterrupted::~Uninterrupted() { is_uninterrupted = false; }

void initialise_runtime(void (*handler)()) {
  interrupt_handler = handler;
#if defined(_OPENMP) && !defined(_WIN32)
  // A child of fork() would wait for ever on its parent's thread pool. GCC's pool can be shut down
  // beforehand; with LLVM's, the child keeps to one thread.
#ifdef __clang__
  pthread_atfork(nullptr, nullptr, [] { pool_is_lost = true; });
#else
  pthread_atfork([] { omp_pause_resource_all(omp_pause_hard); }, nullptr, nullptr);
#endif
#endif
}

}  // namespace gemcore
