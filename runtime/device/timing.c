#include "timing.h"

#include "driver.h"
#include "process.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef VP_HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

struct timing {
    timing *next;
    device *dev;
    event start, end;
    track on;
    const char *category;
    _Atomic int64_t *total;
    char name[128];
};

// Events give only differences, as floats. So each device has an event whose time on the host's
// clock is known, which is replaced by a later one before the differences lose their precision.
typedef struct timeline {
    event anchor;
    int64_t anchor_ns;
    timing *first, *last, *spare;
} timeline;

static timeline timelines[MAX_DEVICES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int used_in; // the process generation

track stream_track(device *dev, vp_stream stream) {
    track on = {dev->id, 0};
    stream_identify(dev, stream, &on.id, NULL);
    return on;
}

static bool set_anchor(timeline *line) {
    // A stream of its own is idle, so the event passes at once.
    vp_stream idle;
    event anchor;
    if (cu.StreamCreate(&idle, CU_STREAM_IS_NON_BLOCKING) || cu.EventCreate(&anchor, 0) ||
        cu.EventRecord(anchor, idle) || cu.EventSynchronize(anchor))
        return false;
    line->anchor = anchor;
    line->anchor_ns = now_ns();
    return true;
}

static void report(timeline *line, timing *t) {
    float offset_ms;
    float length_ms;
    if (cu.EventElapsedTime(&offset_ms, line->anchor, t->start) ||
        cu.EventElapsedTime(&length_ms, t->start, t->end))
        return;
    int64_t start = line->anchor_ns + (int64_t)((double)offset_ms * MILLISECOND);
    int64_t length = (int64_t)((double)length_ms * MILLISECOND);
    if (t->total)
        *t->total += length;
    if (trace_is_on)
        trace_span(t->on, t->category, t->name, start, start + length, "");
    if (offset_ms > 1000) {
        event old = line->anchor;
        line->anchor = t->start;
        line->anchor_ns = start;
        t->start = old;
    }
}

// Needs the lock, and the device bound.
static void report_finished(timeline *line, bool wait) {
    for (timing *t; (t = line->first) && (wait || cu.EventQuery(t->end) != CU_NOT_READY);) {
        if (!wait || cu.EventSynchronize(t->end) == CU_OK)
            report(line, t);
        line->first = t->next;
        t->next = line->spare;
        line->spare = t;
    }
}

timing *timing_begin(device *dev, vp_stream stream) {
    timeline *line = &timelines[dev->id - 1];
    timing *t = NULL;
    used_in = process_generation;
    pthread_mutex_lock(&lock);
    report_finished(line, false);
    if (line->spare) {
        t = line->spare;
        line->spare = t->next;
    } else if ((line->anchor || set_anchor(line)) && (t = calloc(1, sizeof *t)) &&
               (cu.EventCreate(&t->start, 0) || cu.EventCreate(&t->end, 0))) {
        free(t);
        t = NULL;
    }
    pthread_mutex_unlock(&lock);
    if (t) {
        t->dev = dev;
        t->on = stream_track(dev, stream);
        cu.EventRecord(t->start, stream);
    }
    return t;
}

void timing_end(timing *t, vp_stream stream, const char *category, const char *name,
                _Atomic int64_t *total) {
    if (!t)
        return;
    cu.EventRecord(t->end, stream);
    t->category = category;
    t->total = total;
    t->next = NULL;
    snprintf(t->name, sizeof t->name, "%s", name);
    timeline *line = &timelines[t->dev->id - 1];
    pthread_mutex_lock(&lock);
    *(line->first ? &line->last->next : &line->first) = t;
    line->last = t;
    pthread_mutex_unlock(&lock);
}

void timing_settle(void) {
    if (used_in != process_generation)
        return;
    pthread_mutex_lock(&lock);
    for (timeline *line = timelines; line < timelines + MAX_DEVICES; line++) {
        if (!line->first)
            continue;
        binding bound;
        device_bind(line->first->dev, &bound, NULL);
        report_finished(line, true);
        device_unbind(&bound);
    }
    pthread_mutex_unlock(&lock);
}

#ifdef VP_HAVE_NVTX
bool profiler_is_attached(void) { return getenv("NVTX_INJECTION64_PATH") != NULL; }
void profiler_push(const char *name) { nvtxRangePushA(name); }
void profiler_pop(void) { nvtxRangePop(); }
#else
bool profiler_is_attached(void) { return false; }
void profiler_push(const char *name) { (void)name; }
void profiler_pop(void) {}
#endif
