#include "fail.h"

#include <stdio.h>
#include <string.h>

void fail_set_v(vp_error *err, vp_status code, const char *format, va_list args) {
    if (!err)
        return;
    char text[4 * sizeof err->message];
    vsnprintf(text, sizeof text, format, args);

    // A long name must not push out the cause, which comes last: cut the middle.
    size_t length = strlen(text);
    size_t half = sizeof err->message / 2 - 2;
    if (length >= sizeof err->message) {
        memset(text + half, '.', 3);
        memmove(text + half + 3, text + length - half, half + 1);
    }
    // File names can hold line breaks and escape codes.
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = *c == '\n' ? ' ' : '?';
    memcpy(err->message, text, strlen(text) + 1);
    err->code = code;
}

void fail_set(vp_error *err, vp_status code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fail_set_v(err, code, format, args);
    va_end(args);
}

void fail_prefix(vp_error *err, const char *format, ...) {
    if (!err)
        return;
    char context[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    fail_set(err, err->code, "%s: %s", context, err->message);
}
