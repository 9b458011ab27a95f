if(VP_SANITIZE)
    add_compile_definitions(VP_SANITIZE="${VP_SANITIZE}")
endif()
set(plugin_folder ${PROJECT_BINARY_DIR}/tests/plugins)
set(rig_source ${PROJECT_SOURCE_DIR}/abi-tests/rig/plugin.c)

# Strangers: plugins built as differently from the runtime as a compiler allows.
add_library(vp_rig_packed MODULE ${rig_source})
target_link_libraries(vp_rig_packed PRIVATE vp_abi vp_rig_kernel Threads::Threads)
target_compile_options(vp_rig_packed PRIVATE -O0 -fshort-enums -fpack-struct -funsigned-char -UNDEBUG
                       -Wno-address-of-packed-member -fno-sanitize=alignment)
target_compile_definitions(vp_rig_packed PRIVATE VP_HAVE_CUDA _FILE_OFFSET_BITS=64)
set_target_properties(vp_rig_packed PROPERTIES OUTPUT_NAME rig_packed
                      LIBRARY_OUTPUT_DIRECTORY ${plugin_folder})

add_library(vp_statics MODULE statics.cc)
target_link_libraries(vp_statics PRIVATE vp_abi)
target_compile_options(vp_statics PRIVATE -O0 -fshort-enums)
target_compile_definitions(vp_statics PRIVATE _GLIBCXX_DEBUG _GLIBCXX_USE_CXX11_ABI=0)
set_target_properties(vp_statics PROPERTIES OUTPUT_NAME statics
                      LIBRARY_OUTPUT_DIRECTORY ${plugin_folder})

if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    find_program(VP_OTHER_COMPILER clang)
else()
    find_program(VP_OTHER_COMPILER gcc)
endif()
if(VP_OTHER_COMPILER)
    set(other ${plugin_folder}/librig_other_compiler.so)
    add_custom_command(
        OUTPUT ${other}
        COMMAND ${CMAKE_COMMAND} -E make_directory ${plugin_folder}
        COMMAND ${VP_OTHER_COMPILER} -shared -fPIC -Os -fshort-enums -fvisibility=hidden
                -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/abi-tests/sim
                -MD -MF ${other}.d ${rig_source} $<TARGET_FILE:vp_rig_kernel> -pthread -o ${other}
        DEPENDS ${rig_source} vp_rig_kernel
        DEPFILE ${other}.d
        VERBATIM)
endif()
add_custom_target(vp_strangers DEPENDS vp_rig_packed vp_statics ${other})

add_executable(small_host small_host.c)
target_link_libraries(small_host PRIVATE vp_abi vp_dlpack vp_sim_header Threads::Threads
                      ${CMAKE_DL_LIBS})
set_target_properties(small_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

vp_test(ordering_test LIBRARIES vp vp_rig_host LABELS gpu
        SOURCES cap_test.cc capture_test.cc economy_test.cc failure_test.cc five_failures_test.cc
                lifetime_test.cc overlap_test.cc random_calls_test.cc random_pipelines_test.cc
                replay_test.cc)
add_dependencies(ordering_test small_host vp_strangers)
# GoogleTest's header costs more to compile than any one of these files.
set_target_properties(ordering_test PROPERTIES UNITY_BUILD ON)
target_compile_definitions(ordering_test PRIVATE VP_HAVE_KERNELS=$<BOOL:${VP_HAVE_CUDA}>)

get_target_property(runtime_objects vp SOURCES)
vp_test(fault_test SOURCES fault_test.cc ${runtime_objects} LIBRARIES vp_rig_host PkgConfig::JANSSON m
        LABELS gpu)
foreach(function malloc calloc realloc aligned_alloc strdup strndup pthread_create)
    target_link_options(fault_test PRIVATE -Wl,--wrap=${function})
endforeach()

vp_test(steady_test SOURCES steady_test.cc ${runtime_objects}
        LIBRARIES vp_rig_host PkgConfig::JANSSON m LABELS gpu)
target_link_options(steady_test PRIVATE -Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc)
