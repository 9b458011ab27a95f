vp_builtin_plugin(image plugin.c operator.c settings.c image.c geometry.c result.c colour.c effect.c
                  plan.c cpu/cpu.c cpu/filters.c cpu/plain.c cuda/layout.c cuda/launch.c)
target_link_libraries(vp_image PRIVATE m Threads::Threads)
vp_embed_kernels(vp_image image_kernels cuda/kernels.cu)

# The kernels meet no NaN and read no errno, and loops that must allow for them do not vectorise.
set(vectorise -O3 -fno-math-errno -fno-trapping-math -ffinite-math-only -fno-signed-zeros)
set_source_files_properties(cpu/plain.c PROPERTIES COMPILE_OPTIONS "${vectorise}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    target_sources(vp_image PRIVATE cpu/avx2.c cpu/avx512.c)
    set_source_files_properties(cpu/avx2.c PROPERTIES COMPILE_OPTIONS "${vectorise};${VP_AVX2_FLAGS}")
    set_source_files_properties(cpu/avx512.c PROPERTIES
                                COMPILE_OPTIONS "${vectorise};${VP_AVX512_FLAGS}")
endif()

if(VP_TESTS OR VP_BENCH)
    add_executable(image_check_kernels tests/check_kernels.cc)
    target_link_libraries(image_check_kernels PRIVATE vp vp_dlpack ${CMAKE_DL_LIBS})
    target_compile_definitions(image_check_kernels PRIVATE HAS_CUDA_KERNELS=$<BOOL:${VP_HAVE_CUDA}>)
    target_compile_options(image_check_kernels PRIVATE -O1)
    set_target_properties(image_check_kernels PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_dependencies(image_check_kernels vp_image)
endif()
if(VP_TESTS)
    # The large pictures among later cases take minutes under TSan.
    string(COMPARE EQUAL "${VP_SANITIZE}" thread is_under_tsan)
    add_test(NAME image_check_kernels COMMAND image_check_kernels
             --cases $<IF:${is_under_tsan},24,1000>)
    set_tests_properties(image_check_kernels PROPERTIES LABELS gpu TIMEOUT 600)
endif()
