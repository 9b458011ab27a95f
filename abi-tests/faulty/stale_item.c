// Keeps an item for its flush without retaining it.
#include "faulty.h"

static vp_item *last;

static vp_status copy_row(const row_job *job) {
    copy_floats(job->y, job->x, job->count);
    last = job->in->item;
    return VP_OK;
}

static vp_status flush(vp_call *call, const vp_args *args) {
    (void)call, (void)args;
    vp->prop(last, "index");
    return VP_OK;
}

FAULTY(.flush = flush);
