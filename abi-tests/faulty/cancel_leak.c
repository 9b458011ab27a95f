// Forgets to release an item when it is cancelled.
#include "faulty.h"

#include <unistd.h>

static vp_status copy_row(const row_job *job) {
    vp->retain(job->in->item);
    for (int wait = 0; wait < 5; wait++) {
        if (vp->cancelled(job->args->op))
            return VP_ERR_CANCELLED;
        usleep(1000);
    }
    vp->release(job->in->item);
    copy_floats(job->y, job->x, job->count);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
