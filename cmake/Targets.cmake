# A plugin that ships with vp, built from the public headers alone into lib/vp/libNAME.so.
function(vp_builtin_plugin name)
    add_library(vp_${name} MODULE ${ARGN})
    target_link_libraries(vp_${name} PRIVATE vp_abi)
    set_target_properties(vp_${name} PROPERTIES OUTPUT_NAME ${name}
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/vp)
    if(NOT VP_SANITIZE)
        target_link_options(vp_${name} PRIVATE -Wl,--no-undefined)
    endif()
endfunction()

# vp_test(NAME SOURCES ... [LIBRARIES ...] [LABELS ...]): a GoogleTest program in tests/.
# Label it `gpu` if it has cases for a real GPU, which must skip without one.
function(vp_test name)
    if(NOT VP_TESTS)
        return()
    endif()
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LABELS")
    add_executable(${name} ${arg_SOURCES})
    target_link_libraries(${name} PRIVATE vp_abi GTest::gtest_main Threads::Threads
                          ${arg_LIBRARIES})
    # Optimising test code costs more time than it saves.
    target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" TIMEOUT 600)
endfunction()
