add_executable(vp_cli doctor.c file.c inspect.c main.c messages.c options.c run.c
               run_graph.c run_report.c session.c)
target_link_libraries(vp_cli PRIVATE vp vp_abi)
set_target_properties(vp_cli PROPERTIES OUTPUT_NAME vp)
if(VP_HAVE_CUDA)
    target_compile_definitions(vp_cli PRIVATE VP_KERNELS_MAJOR=${VP_CUDA_MAJOR})
endif()

include(kit.cmake)
include(score.cmake)
