# Each NAME.cmake declares the compiled helpers of the script NAME.py.
file(GLOB helpers CONFIGURE_DEPENDS *.cmake)
foreach(helper ${helpers})
    include(${helper})
endforeach()
