// A source that works for long without asking whether it was cancelled.
#include "faulty.h"

#include <unistd.h>

static vp_status run(vp_call *call, const vp_args *args) {
    (void)call, (void)args;
    usleep(2500 * 1000);
    return VP_OK;
}

FAULTY_OPERATOR(.flags = VP_OP_EMITS_ANY, .run = run);
