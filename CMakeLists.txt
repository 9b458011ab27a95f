cmake_minimum_required(VERSION 3.22)
project(vp VERSION 1.0.0 DESCRIPTION "A runtime and plugin SDK for video and tensor work"
        LANGUAGES C)

option(VP_TESTS "Build the tests, if GoogleTest is installed" ON)
option(VP_BENCH "Build the benchmarks, which need Google Benchmark" OFF)
option(VP_WERROR "Treat warnings as errors" OFF)
set(VP_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")
set(VP_PARTS "plugins/io;plugins/image;plugins/video;plugins/quality;cli;examples;python;abi-tests;sdk"
    CACHE STRING "What to build besides the runtime")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Settings)
include(Dependencies)
include(VpKernels)
include(Targets)

add_library(vp_abi INTERFACE)
target_include_directories(vp_abi INTERFACE ${PROJECT_SOURCE_DIR}/include)

if(VP_BENCH)
    list(APPEND VP_PARTS bench)
endif()
foreach(part runtime support ${VP_PARTS})
    if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
        add_subdirectory(${part})
    endif()
endforeach()
