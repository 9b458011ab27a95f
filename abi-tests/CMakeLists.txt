if(NOT VP_TESTS)
    return()
endif()

foreach(part sim rig ordering fuzz gate faulty stored)
    add_subdirectory(${part})
endforeach()
