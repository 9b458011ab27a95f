cmake_minimum_required(VERSION 3.23)
set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "GPUs to compile for")
project(blas LANGUAGES CXX CUDA)

find_package(vp REQUIRED)
find_package(CUDAToolkit REQUIRED)

vp_add_plugin(blas blas.cu)
target_compile_features(blas PRIVATE cuda_std_17)
target_link_libraries(blas PRIVATE CUDA::cublas)
