add_library(vp_rig_kernel STATIC kernel.c)
target_include_directories(vp_rig_kernel PUBLIC .)
target_link_libraries(vp_rig_kernel PUBLIC vp_sim_header)
vp_embed_kernels(vp_rig_kernel rig_fatbin kernel.cu)

# The plugin `rig`, as tests/plugins/librig.so.
add_library(vp_rig MODULE plugin.c)
target_link_libraries(vp_rig PRIVATE vp_abi vp_rig_kernel Threads::Threads)
set_target_properties(vp_rig PROPERTIES OUTPUT_NAME rig
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins)

# For a test's own CUDA work, simulated or real: gpu.h.
add_library(vp_rig_gpu STATIC gpu.cc)
target_compile_options(vp_rig_gpu PRIVATE -O0)
target_link_libraries(vp_rig_gpu PUBLIC vp_abi vp_rig_kernel ${CMAKE_DL_LIBS})
add_dependencies(vp_rig_gpu vp_sim vp_rig)

# The host API for tests: host.h. Whoever uses it links a runtime.
add_library(vp_rig_host STATIC host.cc)
target_compile_options(vp_rig_host PRIVATE -O1)
target_link_libraries(vp_rig_host PUBLIC vp_rig_gpu vp_dlpack)
