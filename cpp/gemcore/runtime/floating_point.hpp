// The processor's floating-point flags, which belong to whoever called the library.
#pragma once

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace gemcore {

#ifdef __SSE2__
inline unsigned float_flags() { return _mm_getcsr(); }
inline void set_float_flags(unsigned flags) { _mm_setcsr(flags); }
#else
inline unsigned float_flags() { return 0; }
inline void set_float_flags(unsigned) {}
#endif

// Narrow Gaussians and decaying momenta produce subnormals, which are slow and carry nothing.
inline constexpr unsigned kFlushSubnormals = 0x8040;

class ScopedFloatFlags {
 public:
  explicit ScopedFloatFlags(unsigned flags) { set_float_flags(flags); }
  ~ScopedFloatFlags() { set_float_flags(saved_); }

 private:
  unsigned saved_ = float_flags();
};

}  // namespace gemcore
