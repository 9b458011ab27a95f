pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

add_library(quality_kernels STATIC method/adm.c)
target_link_libraries(quality_kernels PUBLIC m)

# Compiles cpu/ for one instruction set, with the given file for VIF and further options.
function(quality_cpu_kernels isa vif)
    add_library(quality_${isa} OBJECT cpu/adm.c cpu/kernels.c cpu/motion.c cpu/psnr.c cpu/ssim.c
                cpu/vif.c cpu/${vif})
    target_compile_definitions(quality_${isa} PRIVATE ISA=${isa})
    # The kernels meet no NaN and read no errno, and loops that allow for them do not vectorise.
    target_compile_options(quality_${isa} PRIVATE -O3 -fno-math-errno -fno-trapping-math
                           -ffinite-math-only -fno-signed-zeros ${ARGN})
    if(VP_SANITIZE)
        # Instrumenting the unrolled filters takes minutes at that level.
        target_compile_options(quality_${isa} PRIVATE -O1 -DUNROLLED=)
    endif()
    target_sources(quality_kernels PRIVATE $<TARGET_OBJECTS:quality_${isa}>)
endfunction()

quality_cpu_kernels(plain vif_plain.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    quality_cpu_kernels(avx2 vif_simd.c ${VP_AVX2_FLAGS})
    quality_cpu_kernels(avx512 vif_simd.c ${VP_AVX512_FLAGS})
endif()

vp_builtin_plugin(quality frames.c model.c plugin.c psnr_ssim.c scorer.c svm.c tags.c vmaf.c)
target_link_libraries(vp_quality PRIVATE quality_kernels PkgConfig::JANSSON)
vp_embed_kernels(vp_quality quality_kernels cuda/kernels.cu)
if(VP_HAVE_CUDA)
    target_sources(vp_quality PRIVATE cuda/launch.c)
endif()

vp_test(quality_test SOURCES kernels_test.cc cuda/emulator_test.cc cuda/launch.c
        LIBRARIES quality_kernels)
