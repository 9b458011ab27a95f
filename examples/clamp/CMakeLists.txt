cmake_minimum_required(VERSION 3.22)
project(clamp LANGUAGES C)

find_package(vp REQUIRED COMPONENTS kernels)

vp_add_plugin(clamp clamp.c)
vp_embed_kernels(clamp clamp_kernels kernel.cu)
