cmake_minimum_required(VERSION 3.22)
project(host LANGUAGES C)

find_package(vp REQUIRED)

add_executable(example_host host.c)
target_link_libraries(example_host PRIVATE vp::vp)
