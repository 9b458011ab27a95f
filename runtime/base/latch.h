// A lock for the few instructions around a list or a count. It costs one atomic exchange where a
// mutex costs two and two calls, which is a third of a whole operator call. Start from {0}.
#ifndef VP_BASE_LATCH_H
#define VP_BASE_LATCH_H

#include <stdatomic.h>
#include <stdbool.h>

typedef struct latch {
    atomic_bool is_held;
} latch;

void latch_wait(latch *l);

static inline void latch_lock(latch *l) {
    if (atomic_exchange_explicit(&l->is_held, true, memory_order_acquire))
        latch_wait(l);
}

static inline void latch_unlock(latch *l) {
    atomic_store_explicit(&l->is_held, false, memory_order_release);
}

#endif
