add_library(brightness MODULE brightness.c)
target_link_libraries(brightness PRIVATE vp_abi)
