add_library(stored MODULE stored.c)
target_link_libraries(stored PRIVATE vp_abi)
set_target_properties(stored PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
