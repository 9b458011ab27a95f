# The rest of the gate is gate.py, which tests/ runs.
vp_test(layout_test SOURCES layout_test.cc LIBRARIES vp_dlpack)

# The tests compile these themselves; this gives the linters their flags.
add_library(gate_sources OBJECT EXCLUDE_FROM_ALL versions/host.c versions/plugin.c)
target_link_libraries(gate_sources PRIVATE vp_abi)
