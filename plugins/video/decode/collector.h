// Checks what a decoder gives for a job against the plan, and queues the frames that are wanted.
//
// Decoders report damage when the picture is shown, by which time pictures that were predicted from
// it may have been shown. So a frame is held until every picture decoded before it is known good.
#ifndef VIDEO_COLLECTOR_H
#define VIDEO_COLLECTOR_H

#include "queue.h"

typedef struct collector {
    queue *queue;
    job *job;
    int expected; // the next place in display order
    int sound;    // how many packets, in decoding order, are known good
    int queued;   // how many places are dealt with
} collector;

// Whether the picture at a place in display order needs an item.
bool collector_wants(const collector *c, int64_t place);

// Takes ownership of `picture`, which is NULL unless wanted. May return DAMAGED.
vp_status collector_add(collector *c, int64_t place, bool clean, const vp_view *picture,
                        vp_error *err);

// Call it when a decoder has stopped, with its status; returns the job's. Another decoder may then
// go through the job again, and only the frames not yet queued will be wanted.
vp_status collector_end(collector *c, vp_status status, vp_error *err);

#endif
