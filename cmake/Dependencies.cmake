# What more than one part needs. A part finds its own libraries itself.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.14)

find_path(VP_DLPACK_INCLUDE dlpack/dlpack.h HINTS ${PROJECT_SOURCE_DIR}/.deps/include
          PATH_SUFFIXES tvm_ffi/include) # where a build of the wheel has it
if(VP_DLPACK_INCLUDE)
    file(STRINGS ${VP_DLPACK_INCLUDE}/dlpack/dlpack.h dlpack_1 REGEX "DLPACK_MAJOR_VERSION 1")
endif()
if(NOT dlpack_1)
    unset(VP_DLPACK_INCLUDE CACHE)
    message(FATAL_ERROR "dlpack 1.x was not found: run ./dev build once, or set VP_DLPACK_INCLUDE "
                        "to the folder that holds dlpack/dlpack.h")
endif()
add_library(vp_dlpack INTERFACE)
target_include_directories(vp_dlpack SYSTEM INTERFACE ${VP_DLPACK_INCLUDE})

if(VP_TESTS OR VP_BENCH)
    enable_language(CXX)
endif()
if(VP_TESTS)
    find_package(GTest)
    if(GTest_FOUND)
        enable_testing()
    else()
        message(STATUS "GoogleTest was not found, so the tests are left out")
        set(VP_TESTS OFF)
    endif()
endif()
if(VP_BENCH)
    find_package(benchmark REQUIRED)
endif()
