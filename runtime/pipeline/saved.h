// What saving and loading a graph agree on.
#ifndef VP_PIPELINE_SAVED_H
#define VP_PIPELINE_SAVED_H

#include "graph.h"

#include <jansson.h>
#include <string.h>

#define SAVED_FORMAT 1

// A file can ask only for variables that were set for vp.
#define SECRET_PREFIX "VP_SECRET_"

// ---- source_text.c

// A saved file's text, in UTF-8 and without a byte order mark.
typedef struct source_text {
    const char *chars;
    size_t length;
    char *converted; // to free
} source_text;

vp_status source_text_read(const void *bytes, int64_t length, source_text *out, vp_error *err);

// A step into a JSON value: the member `key`, or if that is NULL the element `index`.
typedef struct json_step {
    const char *key;
    size_t index;
} json_step;

// The line on which the value at the end of a path starts, or as much of the path as exists.
int source_text_line(const source_text *source, const json_step *path, int32_t steps);

#endif
