add_library(clamp MODULE clamp.c)
target_link_libraries(clamp PRIVATE vp_abi)
vp_embed_kernels(clamp clamp_kernels kernel.cu)
