if(NOT VP_TESTS)
    return()
endif()

foreach(part sim rig ordering fuzz gate faulty stored)
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
        add_subdirectory(${part})
    endif()
endforeach()
