#include "plan/timeline.h"

enum { DEFAULT_RATE = 25, MAX_GAP_SECONDS = 10, JITTER_FRAMES = 4 };

static double seconds(const timeline *t, int64_t ticks) {
    return (double)ticks * t->base.num / t->base.den;
}

timeline timeline_start(AVRational base, AVRational rate, bool breaks) {
    if (rate.num <= 0 || rate.den <= 0)
        rate = (AVRational){DEFAULT_RATE, 1};
    return (timeline){
        .base = base,
        .max_gap = breaks ? av_rescale(MAX_GAP_SECONDS, base.den, base.num) : INT64_MAX,
        .origin = AV_NOPTS_VALUE,
        .step = FFMAX(1, av_rescale_q(1, av_inv_q(rate), base)),
    };
}

double timeline_place(timeline *t, int64_t stamp, int64_t duration) {
    int64_t time = t->frames ? av_sat_add64(t->last, t->step) : 0;
    if (stamp != AV_NOPTS_VALUE) {
        int64_t gap = av_sat_sub64(av_sat_sub64(stamp, t->origin), t->last);
        if (t->origin == AV_NOPTS_VALUE || gap > t->max_gap || gap / JITTER_FRAMES < -t->step)
            t->origin = av_sat_sub64(stamp, time);
        else
            time = av_sat_add64(t->last, FFMAX(gap, 0));
    }
    if (duration > 0)
        t->step = duration;
    else if (time > t->last)
        t->step = time - t->last;
    t->last = time;
    t->frames++;
    return seconds(t, time);
}

double timeline_end(const timeline *t) { return seconds(t, av_sat_add64(t->last, t->step)); }

double timeline_slack(const timeline *t) {
    // A coarser tick is a frame's length or an even part of it, so nothing was rounded.
    double tick = seconds(t, 1);
    return tick <= 1e-3 ? FFMAX(tick / 2, 1e-9) : 1e-9;
}
