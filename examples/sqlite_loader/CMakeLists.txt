cmake_minimum_required(VERSION 3.22)
project(records LANGUAGES C)

find_package(vp REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)

vp_add_plugin(records records.c)
target_link_libraries(records PRIVATE SQLite::SQLite3 Threads::Threads)
