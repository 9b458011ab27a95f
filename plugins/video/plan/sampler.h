// Which frames of a file are wanted. It sees only where frames lie, never their pixels, so the
// answer is the same before decoding as after.
#ifndef VIDEO_SAMPLER_H
#define VIDEO_SAMPLER_H

#include <stdbool.h>
#include <stdint.h>

// The user's request, the same for every file.
typedef struct sampling {
    enum sampling_mode { EVERY, KEYFRAMES, FPS, TIMES, INDICES, SPREAD, MEASURE } mode;
    double start;
    double end; // INFINITY: the video's
    double fps;
    int64_t stride;
    int64_t limit;          // on the frames from one file
    int64_t count;          // SPREAD: how many frames or clips; 0: as many clips as fit
    int64_t clip;           // SPREAD: frames in each; 0: single frames
    const double *times;    // ascending
    const int64_t *indices; // ascending; negative ones count from the end
    int64_t length;         // of that list
} sampling;

typedef struct place {
    int64_t index;
    double time;
    double until; // when the next frame replaces it
    bool key;
} place;

// The frames from `start` to `end`.
typedef struct span {
    int64_t first;
    int64_t count;
} span;

typedef struct sampler {
    sampling rule;
    double slack; // by how much a frame may be late for an instant and still count as on display
    int64_t next; // position in the rule's list, or among the instants of FPS
    int64_t taken;
    span seen;
    bool done; // no later frame is wanted
} sampler;

// Whether the rule depends on a file's length. If so, MEASURE that and then resolve the rule.
bool sampling_needs_span(const sampling *rule);

// How many frames such a rule picks, and their indices in the order in which to emit them.
int64_t sampling_total(const sampling *rule, span frames);
void sampling_resolve(const sampling *rule, span frames, int64_t *indices);

// How many times this frame is wanted. Offer frames in display order.
int64_t sampler_take(sampler *s, place frame);

// The next frame that matters comes no sooner than frame `*index`, nor than the one at `*time`.
void sampler_skips_to(const sampler *s, int64_t *index, double *time);

#endif
