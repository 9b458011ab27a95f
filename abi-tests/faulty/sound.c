// Has no fault, on either device, so every check must pass.
#include "driver.h"

static vp_status copy_row(const row_job *job) {
    if (job->args->device == VP_CPU)
        copy_floats(job->y, job->x, job->count);
    else
        copy_on(vp->stream(job->call), job->y, job->x, job->count);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT, .devices = VP_ON_CPU | VP_ON_CUDA);
