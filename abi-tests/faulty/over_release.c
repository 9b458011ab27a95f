// Releases an item that it never retained.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    copy_floats(job->y, job->x, job->count);
    vp->release(job->in->item);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
