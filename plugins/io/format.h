// What differs between the writers: how items become bytes.
#ifndef VP_IO_FORMAT_H
#define VP_IO_FORMAT_H

#include "sink.h"

// A file being written, as its format sees it.
typedef struct document {
    sink *out;
    int64_t rows; // items in the file so far, earlier epochs included
    void *state;  // the format's own; NULL in a new file
} document;

typedef struct format {
    bool revises; // whether the start of the file depends on what follows
    vp_status (*add)(vp_call *call, document *file, const vp_view *item);
    // Optional. Makes the file whole, at the end of each epoch.
    vp_status (*seal)(vp_call *call, document *file);
    // Optional. Frees a state that is not NULL.
    void (*forget)(void *state);
} format;

extern const format npy_format;
extern const format raw_format;
extern const format table_format;

#endif
