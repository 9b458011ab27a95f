// The trace file, in Chrome's JSON format, which Perfetto reads. Names and details are vp's own
// words and checked names, never a user's text, so nothing needs escaping.
#ifndef VP_FILE_TRACE_H
#define VP_FILE_TRACE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <vp_abi/base.h>

extern atomic_bool trace_is_on;

// Threads are shown as one process, and each GPU's streams as another.
typedef struct track {
    int32_t device;
    uint64_t id;
} track;

track this_thread_track(void);

vp_status trace_open(const char *path, vp_error *err);
vp_status trace_close(vp_error *err);

// Times are those of now_ns. `details` is the inside of a JSON object.
void trace_span(track on, const char *category, const char *name, int64_t start, int64_t end,
                const char *details);

#endif
