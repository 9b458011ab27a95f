# Plumbing that needs only libc. A plugin or a host links it like any other library.
add_library(vp_support STATIC csv.c pattern.c)
target_include_directories(vp_support PUBLIC .)
