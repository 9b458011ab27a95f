# The test: vp's conformance suite, with the expected values of fixtures.json.
# On a machine with a GPU, configure with -DCHECK_FLAGS="--require;cuda".
set(CHECK_FLAGS "" CACHE STRING "More options for vp check")
file(GLOB released CONFIGURE_DEPENDS released.json)
if(released)
    list(APPEND CHECK_FLAGS --against ${released})
endif()

enable_testing()
add_test(NAME check COMMAND vp::cli check $<TARGET_FILE:plugin> --junit check.xml
         --fixtures ${PROJECT_SOURCE_DIR}/fixtures.json ${CHECK_FLAGS})
