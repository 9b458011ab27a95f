cmake_minimum_required(VERSION 3.22)
project(scenes LANGUAGES C)

find_package(vp REQUIRED)

vp_add_plugin(scenes scenes.c)
