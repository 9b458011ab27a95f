// Launches that are held back and then issued together: as a CUDA graph once the same kernels have
// come round again. The graph is built from the launches themselves, with no stream capture.
#ifndef VP_DEVICE_REPLAY_H
#define VP_DEVICE_REPLAY_H

#include "device.h"

typedef struct replay replay;

// NULL if memory runs out.
replay *replay_create(device *dev);
void replay_destroy(replay *r);

// Both need the device bound. After a run, good or bad, nothing is held back.
vp_status replay_add(replay *r, const vp_launch *launch, vp_error *err);
vp_status replay_run(replay *r, vp_stream stream, vp_error *err);

void replay_discard(replay *r);

#endif
