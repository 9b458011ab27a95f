# `cpack` makes a Debian package of the install. Its dependencies are read from the binaries.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME vp-runtime)
set(CPACK_PACKAGE_CONTACT "The vp project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION video)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The vp command, its library and plugins, the headers and the CMake package.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
