#pragma once
#include <cstdlib>
#define T(name, fallback)                                                                          \
  ([] {                                                                                            \
    static const double v = std::getenv("T_" name) ? std::atof(std::getenv("T_" name)) : fallback; \
    return v;                                                                                      \
  }())
