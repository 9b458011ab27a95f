cmake_minimum_required(VERSION 3.22)
project(@NAME@ LANGUAGES C)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

include(local.cmake OPTIONAL)
find_package(vp REQUIRED)

vp_add_plugin(plugin NAME @NAME@ plugin.c)

include(check.cmake)
