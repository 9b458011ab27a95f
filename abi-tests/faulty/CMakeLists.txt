# One plugin for each finding of vp check, in tests/faulty/libFAULT.so.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_custom_target(faulty_plugins)
foreach(source ${sources})
    get_filename_component(fault ${source} NAME_WE)
    add_library(faulty_${fault} MODULE ${source})
    target_link_libraries(faulty_${fault} PRIVATE vp_abi Threads::Threads ${CMAKE_DL_LIBS})
    target_compile_options(faulty_${fault} PRIVATE -O0 -fno-sanitize=all)
    set_target_properties(faulty_${fault} PROPERTIES OUTPUT_NAME ${fault}
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/faulty)
    add_dependencies(faulty_plugins faulty_${fault})
endforeach()

vp_test(guard_test SOURCES guard_test.cc LIBRARIES vp)
target_compile_definitions(guard_test PRIVATE FAULTY_FOLDER="${PROJECT_BINARY_DIR}/tests/faulty")
add_dependencies(guard_test faulty_plugins)

# The guards must change no result. They do put zones around each item, which these two would see.
if(VP_TESTS)
    add_test(NAME runtime_test_under_guards COMMAND runtime_test
             "--gtest_filter=-*.BatchesAreStackedWithoutACopy*:*.RunsUnderATightCap*")
    set_tests_properties(runtime_test_under_guards PROPERTIES ENVIRONMENT VP_DEBUG=1 TIMEOUT 600)
endif()
