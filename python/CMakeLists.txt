# The package, laid out in python/vp of the build tree, or installed as the content of a wheel.
if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
    set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
    message(STATUS "Python 3.11 or newer with its headers was not found, so the package is left out")
    return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/vp)

file(GLOB layer CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/vp vp/*.py vp/*.pyi vp/py.typed)
foreach(file ${layer})
    add_custom_command(
        OUTPUT ${package}/${file}
        COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/vp/${file} ${package}/${file}
        DEPENDS vp/${file}
        VERBATIM)
    list(APPEND copies ${package}/${file})
endforeach()

add_library(vp_python MODULE
    native/array.c native/batch.c native/buffer.c native/call.c native/errors.c native/export.c
    native/function.c native/graph.c native/import.c native/module.c native/op_cache.c
    native/operator.c native/pipeline.c native/process.c native/schema.c native/streams.c
    native/tensor.c native/values.c ${copies})
target_compile_definitions(vp_python PRIVATE Py_LIMITED_API=0x030B0000)
target_compile_options(vp_python PRIVATE -fno-plt)
target_link_libraries(vp_python PRIVATE vp vp_abi vp_dlpack Python::Module Threads::Threads
                      ${CMAKE_DL_LIBS})
set_target_properties(vp_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)

if(SKBUILD)
    install(TARGETS vp_python DESTINATION .)
    install(FILES ${copies} DESTINATION .)
endif()

if(VP_TESTS OR VP_BENCH)
    add_subdirectory(tests)
endif()
