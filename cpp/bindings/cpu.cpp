// Tells which modules are safe to import. Built for the baseline, so it runs anywhere.
#include <pybind11/pybind11.h>

namespace {

pybind11::list supported_levels() {
  pybind11::list levels;
  levels.append("baseline");
#if defined(__x86_64__) && defined(__GNUC__)
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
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
