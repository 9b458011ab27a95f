cmake_minimum_required(VERSION 3.22)
project(invert LANGUAGES C)

find_package(vp REQUIRED)

vp_add_plugin(invert invert.c)
install(TARGETS invert DESTINATION .)
