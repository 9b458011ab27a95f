vp_builtin_plugin(io npy.c plugin.c raw.c sink.c table.c writer.c)
target_link_libraries(vp_io PRIVATE vp_support)

if(VP_TESTS)
    vp_test(io_test SOURCES resume_test.cc writer_test.cc LIBRARIES vp GTest::gmock)
    target_include_directories(io_test PRIVATE ${PROJECT_SOURCE_DIR}/runtime/testing)
    add_dependencies(io_test vp_io)
endif()
