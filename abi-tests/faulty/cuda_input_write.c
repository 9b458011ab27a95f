// Writes to its input, on the GPU.
#include "driver.h"

static vp_status copy_row(const row_job *job) {
    copy_on(vp->stream(job->call), job->y, job->x, job->count);
    copy_on(vp->stream(job->call), job->x, job->y + 1, job->count > 1);
    return VP_OK;
}

FAULTY(.devices = VP_ON_CUDA);
