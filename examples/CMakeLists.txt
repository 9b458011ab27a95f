# Every folder with a CMakeLists.txt is an example. They are built into examples/.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

file(GLOB examples CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(example ${examples})
    get_filename_component(folder ${example} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
