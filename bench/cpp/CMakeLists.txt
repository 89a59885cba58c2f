find_package(benchmark REQUIRED)
file(GLOB benchmark_sources CONFIGURE_DEPENDS *.cpp)

foreach(level IN LISTS GEMCORE_LEVELS)
  add_executable(kernels_${level} ${benchmark_sources})
  target_link_libraries(kernels_${level} PRIVATE numerics_${level} benchmark::benchmark_main)
endforeach()
