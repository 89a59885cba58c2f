# The target `openmp`. A runtime has one waiting policy, which it reads as it loads. Ours must sleep,
# while LightGBM and others want theirs to spin, so GCC's runtime is bundled under a name of its own.
add_library(openmp INTERFACE)
find_program(PATCHELF patchelf)
if(OpenMP_gomp_LIBRARY AND PATCHELF AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(name libgomp-gemcore.so.1)
  set(runtime ${CMAKE_BINARY_DIR}/${name})
  file(REAL_PATH ${OpenMP_gomp_LIBRARY} original)
  execute_process(COMMAND ${PATCHELF} --set-soname ${name} --output ${runtime} ${original}
                  COMMAND_ERROR_IS_FATAL ANY)
  target_compile_options(openmp INTERFACE ${OpenMP_CXX_FLAGS})
  target_link_libraries(openmp INTERFACE ${runtime} ${OpenMP_pthread_LIBRARY})
  install(FILES ${runtime} DESTINATION gemcore/_native)
else()
  target_link_libraries(openmp INTERFACE OpenMP::OpenMP_CXX)
endif()
