# The plugin author's commands: vp new, vp check and vp inspect --json.
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
target_sources(vp_cli PRIVATE check.c check_against.c check_child.c check_compare.c check_draw.c
               check_element.c check_exports.c check_fixtures.c check_item.c check_report.c
               check_steps.c check_sync.c check_trial.c check_values.c inspect_json.c new.c)
target_link_libraries(vp_cli PRIVATE PkgConfig::JANSSON Threads::Threads ${CMAKE_DL_LIBS} m)
