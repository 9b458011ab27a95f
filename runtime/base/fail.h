// Filling in a vp_error, which may be NULL.
#ifndef VP_BASE_FAIL_H
#define VP_BASE_FAIL_H

#include <stdarg.h>
#include <vp_abi/base.h>

// Cold, so that failure paths are laid out apart from the code that runs.
__attribute__((cold)) void fail_set(vp_error *err, vp_status code, const char *format, ...)
    VP_PRINTF(3);
void fail_set_v(vp_error *err, vp_status code, const char *format, va_list args);

// Records an error and gives its code. A macro, so that analysers see which code comes back.
#define fail(err, code, ...) (fail_set(err, code, __VA_ARGS__), (code))
#define no_memory(err) fail(err, VP_ERR_MEMORY, "out of memory")

// Puts "CONTEXT: " before the message.
__attribute__((cold)) void fail_prefix(vp_error *err, const char *format, ...) VP_PRINTF(2);

static inline vp_status fail_copy(vp_error *err, const vp_error *from) {
    if (err)
        *err = *from;
    return from->code;
}

#endif
