add_executable(bench_overhead overhead.cc overhead_plugin.c)
target_link_libraries(bench_overhead PRIVATE vp benchmark::benchmark ${CMAKE_DL_LIBS})
vp_embed_kernels(bench_overhead overhead_kernels overhead.cu)
