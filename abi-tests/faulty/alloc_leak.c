// Forgets to release an item when an allocation fails.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    const vp_view *scratch;
    vp->retain(job->in->item);
    VP_TRY(vp->alloc(job->call, job->in, 0, &scratch));
    vp->release(job->in->item);
    copy_floats(job->y, job->x, job->count);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
