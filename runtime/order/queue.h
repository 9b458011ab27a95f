// Queues of device work, and points on them.
//
// A queue stands for one of vp's streams, one of the host's, or a context's fences. Queues are
// never freed and their sequence numbers only grow, so a point stays meaningful for ever.
#ifndef VP_ORDER_QUEUE_H
#define VP_ORDER_QUEUE_H

#include "device.h"
#include "latch.h"

typedef struct queue queue;

// All work that was on a queue when `seq` was stamped.
typedef struct point {
    queue *queue;
    uint64_t seq;
} point;

// A queue with its stream's handle. A host's handle is kept nowhere else, and only during its call.
typedef struct lane {
    queue *queue;
    vp_stream stream;
} lane;

// The least shared of vp's own queues. The device must be bound, here and for the rest of a lane's
// functions. It may be used by several threads at once.
vp_status lane_lease(device *dev, lane *out, vp_error *err);
vp_status lane_of_host(device *dev, vp_stream stream, lane *out, vp_error *err);
void lane_return(const lane *l);
device *lane_device(const lane *l);

// A point behind all work queued so far. It cannot fail: at worst it waits for that work.
point lane_stamp(const lane *l);

// Makes the lane's later work wait for a point, unless that is implied already.
vp_status lane_wait(const lane *l, point p, vp_error *err);

// Notes that an operator's work reaches to the lane's next stamp.
void lane_blame(const lane *l, suspect *who);

// A point behind the work on every stream of the device's context, which must be bound.
vp_status fence(device *dev, point *out, vp_error *err);

// Whether work on `q`, which may be NULL for the host, follows the point as far as is known
// without asking the driver.
bool point_is_behind(point p, const queue *q);

// Asks the driver. On a broken device nothing runs any more, so every point has passed.
bool point_has_passed(point p);

// Blocks the calling thread.
vp_status point_sync(point p, vp_error *err);

#endif
