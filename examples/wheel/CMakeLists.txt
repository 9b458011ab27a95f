cmake_minimum_required(VERSION 3.22)
if(TARGET vp_abi) # inside vp's own build, whose tests build this as a project of its own
    return()
endif()
project(invert LANGUAGES C)

find_package(vp REQUIRED)

vp_add_plugin(invert invert.c)
install(TARGETS invert DESTINATION .)
