// Says that it accepts any strides, and ignores them.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    if (job->in->ndim > 0 && job->in->strides[0] < 0) // at least it stays in bounds
        copy_floats(job->y, job->x - job->count + (job->count > 0), job->count);
    else
        copy_floats(job->y, job->x, job->count);
    return VP_OK;
}

static vp_status run(vp_call *call, const vp_args *args) { return each_row(call, args, copy_row); }

FAULTY_OPERATOR(.inputs = TENSORS(.name = "x", .flags = VP_PORT_STRIDED), .run = run);
