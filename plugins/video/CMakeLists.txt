pkg_check_modules(FFMPEG IMPORTED_TARGET libavformat>=59.27 libavcodec>=59.37 libavutil)
if(NOT FFMPEG_FOUND)
    message(FATAL_ERROR "The video plugin needs FFmpeg 5.1 or newer (libavformat-dev and "
                        "libavcodec-dev): run ./dev build once, or leave it out of VP_PARTS")
endif()

vp_builtin_plugin(video
    plugin.c options.c reader.c probe.c resume.c crew.c queue.c job.c video.c
    input/ogg.c input/paths.c input/source.c input/demux.c input/ending.c input/stills.c input/tiff.c
    input/bitstream.c
    plan/planner.c plan/walk.c plan/planning.c plan/decoding.c plan/sampler.c plan/timeline.c
    decode/decoders.c decode/collector.c decode/cpu.c decode/picture.c decode/format.c
    decode/turn.c)
target_include_directories(vp_video PRIVATE .)
target_link_libraries(vp_video PRIVATE PkgConfig::FFMPEG Threads::Threads m)

pkg_check_modules(FFNVCODEC QUIET IMPORTED_TARGET ffnvcodec>=11.1)
if(VP_HAVE_CUDA AND FFNVCODEC_FOUND)
    target_sources(vp_video PRIVATE decode/nvdec.c decode/hardware.c)
    target_compile_definitions(vp_video PRIVATE VIDEO_HAVE_NVDEC)
    target_link_libraries(vp_video PRIVATE PkgConfig::FFNVCODEC ${CMAKE_DL_LIBS})
    vp_embed_kernels(vp_video video_surface_kernels decode/surface.cu)
elseif(VP_HAVE_CUDA)
    message(STATUS "The ffnvcodec headers were not found, so video will be decoded on the CPU")
endif()

vp_test(video_test SOURCES reader_test.cc decode/turn_test.cc decode/turn.c LIBRARIES vp)
if(VP_TESTS)
    target_include_directories(video_test PRIVATE .)
    target_compile_definitions(video_test PRIVATE VIDEO_PLUGIN="$<TARGET_FILE:vp_video>")
    add_dependencies(video_test vp_video)
endif()
