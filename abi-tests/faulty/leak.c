// Retains each input and never releases it.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    vp->retain(job->in->item);
    copy_floats(job->y, job->x, job->count);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
