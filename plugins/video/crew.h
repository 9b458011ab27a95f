// An operator's threads: one that reads and plans file after file, and as many as the jobs need
// to decode them.
#ifndef VIDEO_CREW_H
#define VIDEO_CREW_H

#include "plan/planner.h"

typedef struct crew crew;

// Call it from `create`. Files added to `*q` come out of it as frames.
vp_status crew_start(vp_call *call, const vp_args *args, const sampling *rule, int stream,
                     crew **out, queue **q);

// Stops the threads, and frees the queue with all that is in it. Accepts NULL.
void crew_stop(crew *c, vp_call *call);

#endif
