# What the package's tests and benchmarks load: a plugin, and a strict producer of DLPack tensors.
add_library(vp_python_probe MODULE probe.c)
target_link_libraries(vp_python_probe PRIVATE vp_abi)
target_include_directories(vp_python_probe PRIVATE ${PROJECT_SOURCE_DIR}/abi-tests/sim)
vp_embed_kernels(vp_python_probe probe_fatbin probe.cu)

add_library(vp_python_producer MODULE producer.c)
target_link_libraries(vp_python_producer PRIVATE vp_abi vp_dlpack Python::Module)

foreach(name probe producer)
    set_target_properties(vp_python_${name} PROPERTIES OUTPUT_NAME ${name}
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/python)
endforeach()
