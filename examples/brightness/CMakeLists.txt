cmake_minimum_required(VERSION 3.22)
project(brightness LANGUAGES C)

find_package(vp REQUIRED)

vp_add_plugin(brightness brightness.c)
