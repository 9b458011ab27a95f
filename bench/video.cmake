pkg_check_modules(FFNVCODEC QUIET IMPORTED_TARGET ffnvcodec>=11.1)
if(FFNVCODEC_FOUND)
    add_executable(bench_video_engines video_engines.cc)
    target_link_libraries(bench_video_engines PRIVATE PkgConfig::FFNVCODEC Threads::Threads
                          ${CMAKE_DL_LIBS})
    set_target_properties(bench_video_engines PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()
