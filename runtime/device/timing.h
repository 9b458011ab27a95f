// When work ran on a stream, for the trace and for operators' figures.
#ifndef VP_DEVICE_TIMING_H
#define VP_DEVICE_TIMING_H

#include "device.h"
#include "trace.h"

typedef struct timing timing;

// The device must be bound for these three. Timing is best effort: NULL if it could not start.
track stream_track(device *dev, vp_stream stream);
timing *timing_begin(device *dev, vp_stream stream);

// Once the work has run, it is traced and its nanoseconds are added to `total`, which may be NULL.
void timing_end(timing *t, vp_stream stream, const char *category, const char *name,
                _Atomic int64_t *total);

// Waits for all timed work and reports it. No `total` is touched afterwards.
void timing_settle(void);

// Ranges for Nsight, if it has attached to the process.
bool profiler_is_attached(void);
void profiler_push(const char *name);
void profiler_pop(void);

#endif
