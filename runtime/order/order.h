// Who last wrote a buffer, and who still reads it. A read waits for the writer and a write for all.
//
// Only device work is recorded. A host access is over by the time anyone else is given the buffer.
#ifndef VP_ORDER_ORDER_H
#define VP_ORDER_ORDER_H

#include "queue.h"
#include "vec.h"

// One queue's latest write, 0 if none, and its latest access of any kind.
typedef struct usage {
    queue *queue;
    uint64_t wrote, used;
} usage;

typedef struct order {
    // What the usual cases need to know of `usages`, without the lock.
    atomic_bool is_tracked;   // whether there are any
    queue *_Atomic only_user; // the queue, if there is just one
    latch lock;
    VEC(usage, 3) usages;
} order;

void order_init(order *o);
void order_destroy(order *o);

// Orders an access on a lane after the earlier ones that conflict with it.
vp_status order_begin(order *o, const lane *l, uint32_t access, vp_error *err);

// Records an access that reaches to `p`. It cannot fail: at worst it waits for the point.
void order_end(order *o, point p, uint32_t access);

vp_status order_sync_tracked(order *o, uint32_t access, vp_error *err);

// Blocks until the host may make an access.
static inline vp_status order_sync(order *o, uint32_t access, vp_error *err) {
    return o->is_tracked ? order_sync_tracked(o, access, err) : VP_OK;
}

// Whether `q`, or with NULL the host, could write with no wait, as far as is known.
bool order_is_clear(order *o, const queue *q);

// Whether every access has finished, asking the driver.
bool order_is_idle(order *o);

#endif
