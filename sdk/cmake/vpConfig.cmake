# find_package(vp [COMPONENTS kernels]) gives:
#   vp_add_plugin()     builds a plugin
#   vp::abi             the headers alone
#   vp::vp              the runtime, for hosts to link
#   vp::cli             the vp command, for tests to run
#   vp_embed_kernels()  with the component `kernels`, which looks for nvcc
# Paths are relative to this file, so it serves a build tree and an install that was moved.
# Links are resolved first, since /usr/lib is also found as /lib.
get_filename_component(VP_PREFIX "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(VP_PREFIX "${VP_PREFIX}/../../.." ABSOLUTE)

if(NOT TARGET vp::abi)
    add_library(vp::abi INTERFACE IMPORTED)
    set_target_properties(vp::abi PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${VP_PREFIX}/include")

    add_library(vp::vp SHARED IMPORTED)
    set_target_properties(vp::vp PROPERTIES IMPORTED_LOCATION "${VP_PREFIX}/lib/libvp.so.1"
                          IMPORTED_SONAME libvp.so.1 INTERFACE_LINK_LIBRARIES vp::abi)

    add_executable(vp::cli IMPORTED)
    set_target_properties(vp::cli PROPERTIES IMPORTED_LOCATION "${VP_PREFIX}/bin/vp")
endif()

foreach(vp_component IN LISTS vp_FIND_COMPONENTS)
    if(vp_component STREQUAL kernels)
        enable_language(C) # the kernels are embedded by a C file
        include("${CMAKE_CURRENT_LIST_DIR}/VpKernels.cmake")
    elseif(vp_FIND_REQUIRED_${vp_component})
        set(vp_FOUND FALSE)
        set(vp_NOT_FOUND_MESSAGE "vp has no component ${vp_component}; its only one is kernels")
    endif()
endforeach()

# vp_add_plugin(TARGET [NAME name] SOURCE...) builds libNAME.so, by default named after TARGET.
# It exports only the entry, and a symbol that nothing defines fails the link, not a later load.
function(vp_add_plugin target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" NAME "")
    add_library(${target} MODULE ${arg_UNPARSED_ARGUMENTS})
    target_link_libraries(${target} PRIVATE vp::abi)
    set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden
                          CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
    if(DEFINED arg_NAME)
        set_target_properties(${target} PROPERTIES OUTPUT_NAME ${arg_NAME})
    endif()
    target_link_options(${target} PRIVATE
                        "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
    # Clang leaves a sanitizer's symbols for the host to define.
    if(NOT "${CMAKE_C_FLAGS} ${CMAKE_CXX_FLAGS}" MATCHES -fsanitize)
        target_link_options(${target} PRIVATE LINKER:--no-undefined)
    endif()
endfunction()
