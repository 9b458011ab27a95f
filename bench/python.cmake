add_executable(bench_python_host python_host.c)
target_link_libraries(bench_python_host PRIVATE vp vp_abi ${CMAKE_DL_LIBS})
set_target_properties(bench_python_host PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
