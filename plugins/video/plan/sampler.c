#include "plan/sampler.h"

#include <math.h>

bool sampling_needs_span(const sampling *rule) {
    return rule->mode == SPREAD || (rule->mode == INDICES && rule->length && rule->indices[0] < 0);
}

static int64_t clip_length(const sampling *rule) { return rule->clip ? rule->clip : 1; }

// By how many frames a clip's start can move while it still fits; negative if it does not.
static int64_t leeway(const sampling *rule, span frames) {
    return frames.count - 1 - (clip_length(rule) - 1) * rule->stride;
}

int64_t sampling_total(const sampling *rule, span frames) {
    if (rule->mode == INDICES)
        return rule->length;
    if (frames.count == 0)
        return 0;
    int64_t room = leeway(rule, frames);
    int64_t clips = rule->count;
    if (clips == 0 && room >= 0)
        clips = 1 + room / (rule->clip * rule->stride);
    return clips * clip_length(rule);
}

static int64_t clip_start(const sampling *rule, span frames, int64_t clip) {
    int64_t room = leeway(rule, frames);
    if (rule->count == 0)
        return clip * rule->clip * rule->stride;
    if (room <= 0)
        return 0;
    if (rule->count == 1)
        return room / 2;
    return (2 * clip * room + rule->count - 1) / (2 * (rule->count - 1));
}

void sampling_resolve(const sampling *rule, span frames, int64_t *indices) {
    int64_t total = sampling_total(rule, frames);
    for (int64_t i = 0; i < total; i++) {
        if (rule->mode == INDICES) {
            indices[i] = rule->indices[i] + (rule->indices[i] < 0 ? frames.count : 0);
            continue;
        }
        int64_t length = clip_length(rule);
        int64_t at = clip_start(rule, frames, i / length) + i % length * rule->stride;
        indices[i] = frames.first + (at < frames.count ? at : frames.count - 1);
    }
}

// How many of the instants start, start + 1/fps... come before `time`.
static int64_t instants_before(const sampling *rule, double time) {
    return (int64_t)fmax(0, fmin(ceil((time - rule->start) * rule->fps), 0x1p62));
}

static int64_t take_instants(sampler *s, place frame) {
    int64_t all = instants_before(&s->rule, s->rule.end - 1e-9);
    int64_t next = instants_before(&s->rule, frame.until - s->slack);
    int64_t before = s->next;
    s->done = next >= all;
    if (next > s->next)
        s->next = s->done ? all : next;
    return s->next - before;
}

static int64_t take_listed(sampler *s, place frame) {
    const sampling *rule = &s->rule;
    int64_t before = s->next;
    while (s->next < rule->length &&
           (rule->mode == TIMES ? rule->times[s->next] < frame.until - s->slack
                                : rule->indices[s->next] == frame.index))
        s->next++;
    s->done = s->next == rule->length;
    return s->next - before;
}

static int64_t take_in_range(sampler *s, place frame) {
    s->done = frame.time + s->slack >= s->rule.end;
    if (s->done || frame.time + s->slack < s->rule.start)
        return 0;
    if (s->seen.count == 0)
        s->seen.first = frame.index;
    s->seen.count = frame.index - s->seen.first + 1;
    if (s->rule.mode == KEYFRAMES)
        return frame.key;
    return s->rule.mode == EVERY && (frame.index - s->seen.first) % s->rule.stride == 0;
}

static int64_t take(sampler *s, place frame) {
    if (s->rule.mode == FPS)
        return take_instants(s, frame);
    if (s->rule.mode == TIMES || s->rule.mode == INDICES)
        return take_listed(s, frame);
    return take_in_range(s, frame);
}

int64_t sampler_take(sampler *s, place frame) {
    int64_t repeats = s->done ? 0 : take(s, frame);
    if (repeats >= s->rule.limit - s->taken) {
        repeats = s->rule.limit - s->taken;
        s->done = true;
    }
    s->taken += repeats;
    return repeats;
}

void sampler_skips_to(const sampler *s, int64_t *index, double *time) {
    const sampling *rule = &s->rule;
    *index = 0;
    *time = rule->start;
    if (rule->mode == FPS)
        *time += (double)s->next / rule->fps;
    else if (rule->mode == TIMES)
        *time = rule->times[s->next];
    else if (rule->mode == INDICES)
        *index = rule->indices[s->next];
    else if (rule->mode == MEASURE && s->seen.count)
        *time = rule->end;
    else if (rule->mode == EVERY && s->seen.count)
        *index = s->seen.first + (s->seen.count + rule->stride - 1) / rule->stride * rule->stride;
}
