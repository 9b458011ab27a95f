# tests/sim/libcuda.so.1: in a folder of its own, where nothing finds it by accident.
add_library(vp_sim SHARED api_context.cc api_graph.cc api_stream.cc api_work.cc control.cc entry.cc
            kernels.cc memory.cc schedule.cc)
target_link_libraries(vp_sim PRIVATE vp_abi Threads::Threads)
target_compile_options(vp_sim PRIVATE -O1)
set_target_properties(vp_sim PROPERTIES OUTPUT_NAME cuda SOVERSION 1 UNITY_BUILD ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/sim)

# For sim.h.
add_library(vp_sim_header INTERFACE)
target_include_directories(vp_sim_header INTERFACE .)

vp_test(sim_test SOURCES sim_test.cc LIBRARIES vp_rig_gpu LABELS gpu)
