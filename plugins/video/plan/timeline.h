// Turns a stream's timestamps, which may be missing or start anew, into times that never go back.
#ifndef VIDEO_TIMELINE_H
#define VIDEO_TIMELINE_H

#include <libavutil/avutil.h>
#include <stdbool.h>

// Times are in ticks of `base`.
typedef struct timeline {
    AVRational base;
    int64_t max_gap; // a longer step is a break in the timestamps, not a pause
    int64_t origin;  // the timestamp of time 0, or AV_NOPTS_VALUE
    int64_t last;    // the time of the frame placed last
    int64_t step;    // and its duration
    int64_t frames;  // placed so far
} timeline;

// `rate` may be unknown. `breaks` is for containers in which timestamps can leap.
timeline timeline_start(AVRational base, AVRational rate, bool breaks);

// Places the next frame in display order and returns its time. `duration` may be 0.
double timeline_place(timeline *t, int64_t stamp, int64_t duration);

// When the frame placed last ends, if none follows.
double timeline_end(const timeline *t);

// How far a time may be off for having been rounded to a tick.
double timeline_slack(const timeline *t);

#endif
