#include "latch.h"

#include "process.h"

#include <sched.h>

enum { SPINS = 2000, YIELDS = 16 };

// The holder may have lost its core or be inside the driver, so give way sooner or later.
void latch_wait(latch *l) {
    for (int64_t tries = 0; atomic_load_explicit(&l->is_held, memory_order_relaxed) ||
                            atomic_exchange_explicit(&l->is_held, true, memory_order_acquire);
         tries++) {
        if (tries >= SPINS + YIELDS)
            sleep_ns(MILLISECOND / 20);
        else if (tries >= SPINS)
            sched_yield();
    }
}
