pkg_check_modules(IMAGE_PEERS IMPORTED_TARGET zimg libswscale libavutil)
if(IMAGE_PEERS_FOUND)
    add_library(image_peers MODULE image_peers.cc)
    target_link_libraries(image_peers PRIVATE PkgConfig::IMAGE_PEERS)
    set_target_properties(image_peers PROPERTIES CXX_VISIBILITY_PRESET default
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()
