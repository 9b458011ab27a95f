# The tiers, lowest first. Each sees its own headers and those of the tiers before it, and no others.
set(tiers base file device order memory operator pipeline)

add_library(vp SHARED)
set(visible "")
foreach(tier ${tiers})
    file(GLOB sources CONFIGURE_DEPENDS ${tier}/*.c)
    list(APPEND visible ${CMAKE_CURRENT_SOURCE_DIR}/${tier})
    add_library(vp_tier_${tier} OBJECT ${sources})
    target_include_directories(vp_tier_${tier} PUBLIC ${visible})
    target_link_libraries(vp_tier_${tier} PUBLIC vp_abi vp_dlpack)
    # The ABI gate reads the debug information.
    target_compile_options(vp_tier_${tier} PRIVATE -g -fno-semantic-interposition)
    target_sources(vp PRIVATE $<TARGET_OBJECTS:vp_tier_${tier}>)
endforeach()

vp_embed_kernels(vp_tier_memory strided_kernels memory/strided.cu)
target_link_libraries(vp_tier_pipeline PRIVATE PkgConfig::JANSSON)
if(VP_HAVE_CUDA)
    get_filename_component(cuda_bin ${VP_NVCC} DIRECTORY)
    if(EXISTS ${cuda_bin}/../include/nvtx3/nvToolsExt.h)
        set_source_files_properties(device/timing.c PROPERTIES COMPILE_DEFINITIONS VP_HAVE_NVTX
                                    COMPILE_OPTIONS "-isystem;${cuda_bin}/../include")
    endif()
    string(REGEX MATCH "sm_([0-9]+)" oldest "${VP_NVCC_FLAGS}")
    target_compile_definitions(vp_tier_device PRIVATE VP_CUDA_MAJOR=${VP_CUDA_MAJOR}
                               VP_CUDA_OLDEST_ARCH=${CMAKE_MATCH_1})
endif()

target_link_libraries(vp PUBLIC vp_abi PRIVATE PkgConfig::JANSSON Threads::Threads ${CMAKE_DL_LIBS} m)
# It stays loaded, since its threads, deleters and exit hook can outlive any dlclose.
target_link_options(vp PRIVATE -Wl,-z,nodelete -Wl,-Bsymbolic-functions
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libvp.map)
set_target_properties(vp PROPERTIES SOVERSION 1 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libvp.map)

file(GLOB tests CONFIGURE_DEPENDS */*_test.cc)
list(FILTER tests EXCLUDE REGEX /file/file_test.cc$)
vp_test(runtime_test SOURCES testing/bed.cc ${tests} LIBRARIES vp vp_dlpack PkgConfig::JANSSON)
vp_test(file_test SOURCES file/file_test.cc LIBRARIES vp_tier_base vp_tier_file)
if(VP_TESTS)
    target_include_directories(runtime_test PRIVATE testing)
    target_include_directories(file_test PRIVATE testing)
    target_link_options(file_test PRIVATE -Wl,--wrap=open)
endif()
