vp_builtin_plugin(io claims.c csv.c npy.c outfile.c pattern.c plugin.c raw.c sink.c table.c
                  writer.c)
target_link_libraries(vp_io PRIVATE Threads::Threads)

if(VP_TESTS)
    vp_test(io_test SOURCES outfile.c outfile_test.cc resume_test.cc writer_test.cc
            LIBRARIES vp GTest::gmock)
    target_link_options(io_test PRIVATE -Wl,--wrap=open)
    add_dependencies(io_test vp_io)
endif()
