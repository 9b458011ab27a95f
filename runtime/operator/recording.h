// Lets a chain of calls hold their launches back, so that they can be replayed as one graph.
//
// Until the launches are issued, the accesses cannot be recorded either, so the recording keeps
// their buffers from everyone else. Anything that could observe the delay ends it first.
#ifndef VP_OPERATOR_RECORDING_H
#define VP_OPERATOR_RECORDING_H

#include "items.h"
#include "replay.h"

typedef struct recorded_access {
    buffer *buffer;
    uint32_t access;
} recorded_access;

typedef struct recording {
    latch lock;       // one task uses it at a time, but any scope may issue it
    vp_error failure; // of an issue since the last reset
    replay *replay;
    VEC(recorded_access, 1) accesses;
    int64_t bytes, most_bytes;
    // The results that pass between the calls, kept so that their addresses repeat.
    VEC(buffer *, 1) scratch;
    int32_t next_scratch;
    int64_t scratch_bytes;
} recording;

// NULL if memory runs out.
recording *recording_create(heap *h, device *dev);
void recording_destroy(recording *r);

// Readies it for the next task, dropping the launches of one that failed.
void recording_reset(recording *r);

vp_status recording_add(recording *r, const vp_launch *launch, vp_error *err);

// Takes over a finished call's accesses. False if the launches must be issued now instead.
bool recording_absorb(recording *r, vp_call *call);

// Issues what is held back. The device must be bound.
vp_status recording_issue(recording *r, const lane *l, vp_error *err);

// Memory for the chain's next intermediate result, or NULL.
vp_status recording_scratch(recording *r, const site *at, const vp_view *like, vp_item **out,
                            vp_error *err);

#endif
