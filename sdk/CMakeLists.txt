# What users build against, laid out alike in the build tree and in an install.
include(CMakePackageConfigHelpers)

set(package ${PROJECT_BINARY_DIR}/lib/cmake/vp)
foreach(file cmake/vpConfig.cmake cmake/plugin.map ../cmake/VpKernels.cmake)
    get_filename_component(name ${file} NAME)
    configure_file(${file} ${package}/${name} COPYONLY)
endforeach()
write_basic_package_version_file(${package}/vpConfigVersion.cmake COMPATIBILITY SameMajorVersion)
foreach(name vp vp-plugin)
    configure_file(${name}.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc @ONLY)
endforeach()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include ${PROJECT_BINARY_DIR}/share/vp)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/vp_abi ${PROJECT_BINARY_DIR}/include/vp_abi SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/templates ${PROJECT_BINARY_DIR}/share/vp/templates
     SYMBOLIC)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/vp_abi DESTINATION include)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/cmake ${PROJECT_BINARY_DIR}/lib/pkgconfig
        DESTINATION lib)
install(DIRECTORY templates DESTINATION share/vp)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/vp)
install(TARGETS vp DESTINATION lib)
foreach(plugin vp_io vp_image vp_video vp_quality)
    if(TARGET ${plugin})
        install(TARGETS ${plugin} DESTINATION lib/vp)
    endif()
endforeach()
if(TARGET vp_cli)
    set_target_properties(vp_cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
    install(TARGETS vp_cli DESTINATION bin)
    set(share share)
    if(SKBUILD) # the environment's own, where the shell looks
        set(share ${SKBUILD_DATA_DIR}/share)
    endif()
    install(FILES completion/vp.bash DESTINATION ${share}/bash-completion/completions RENAME vp)
endif()
include(cmake/Deb.cmake)

# The tests build these as a user would; this gives the linters their flags.
if(VP_TESTS)
    set(examples ${PROJECT_SOURCE_DIR}/examples)
    add_library(sdk_sources OBJECT EXCLUDE_FROM_ALL templates/c/plugin.c templates/cpp/plugin.cc
                templates/cuda/plugin.c ${examples}/scene_cuts/scenes.c ${examples}/tcc/tiny.c
                ${examples}/sqlite_loader/records.c ${examples}/wheel/invert.c)
    target_link_libraries(sdk_sources PRIVATE vp_abi)
    target_compile_definitions(sdk_sources PRIVATE VP_DEVICES=VP_ON_CPU)
endif()

vp_test(plugin_hpp_test SOURCES tests/plugin_hpp_test.cc LIBRARIES vp)
