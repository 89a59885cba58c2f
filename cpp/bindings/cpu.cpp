// Tells which modules are safe to import. Built for the baseline, so it runs anywhere.
#include <pybind11/pybind11.h>

#if defined(__x86_64__) && defined(__GNUC__)
#define GEMCORE_HAS_LEVELS
#include <cpuid.h>
#endif

namespace {

#ifdef GEMCORE_HAS_LEVELS
// For what x86-64-v3 also needs, and Clang's __builtin_cpu_supports has no name for.
bool has_bits(unsigned leaf, unsigned bits) {
  unsigned a, b, c, d;
  return __get_cpuid(leaf, &a, &b, &c, &d) && (c & bits) == bits;
}
#endif

pybind11::list supported_levels() {
  pybind11::list levels;
  levels.append("baseline");
#ifdef GEMCORE_HAS_LEVELS
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                  has_bits(1, bit_MOVBE | bit_F16C | bit_POPCNT) && has_bits(0x80000001, bit_LZCNT);
  const bool v4 = v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512cd");
  if (v3) levels.append("v3");
  if (v4) levels.append("v4");
#endif
  return levels;
}

}  // namespace

PYBIND11_MODULE(_cpu, module) { module.def("supported_levels", &supported_levels); }
