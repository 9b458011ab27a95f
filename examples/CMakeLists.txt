# Each folder is a project of its own. These three are also built with vp, into examples/.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

foreach(name brightness clamp)
    add_library(${name} MODULE ${name}/${name}.c)
    target_link_libraries(${name} PRIVATE vp_abi)
endforeach()
vp_embed_kernels(clamp clamp_kernels clamp/kernel.cu)

add_executable(example_host host/host.c)
target_link_libraries(example_host PRIVATE vp)
