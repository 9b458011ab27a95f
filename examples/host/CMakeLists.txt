add_executable(example_host host.c)
target_link_libraries(example_host PRIVATE vp vp_abi)
