# vp score, and the same code as a library for Python's vp.score().
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
add_library(vp_scoring OBJECT score_files.c score_graph.c score_ladder.c score_match.c score_plot.c
            score_rows.c score_run.c score_step.c score_table.c score_text.c)
target_link_libraries(vp_scoring PUBLIC vp vp_abi vp_support PkgConfig::JANSSON m)

target_sources(vp_cli PRIVATE score.c)
target_link_libraries(vp_cli PRIVATE vp_scoring)

add_library(vp_score MODULE score_python.c)
target_link_libraries(vp_score PRIVATE vp_scoring)
set_target_properties(vp_score PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS vp_score DESTINATION lib)
