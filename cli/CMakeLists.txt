# Files and CSV cells are written as the io plugin writes them, by the same code.
set(io ${PROJECT_SOURCE_DIR}/plugins/io)
add_executable(vp_cli doctor.c file.c inspect.c main.c messages.c options.c run.c
               run_graph.c run_report.c session.c ${io}/csv.c ${io}/outfile.c)
target_include_directories(vp_cli PRIVATE ${io})
target_link_libraries(vp_cli PRIVATE vp vp_abi)
set_target_properties(vp_cli PROPERTIES OUTPUT_NAME vp)
if(VP_HAVE_CUDA)
    target_compile_definitions(vp_cli PRIVATE VP_KERNELS_MAJOR=${VP_CUDA_MAJOR})
endif()

include(kit.cmake)
include(score.cmake)
