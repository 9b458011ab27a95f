// Writes past the end of its output, on the GPU.
#include "driver.h"

static vp_status copy_row(const row_job *job) {
    copy_on(vp->stream(job->call), job->y, job->x, job->count);
    copy_on(vp->stream(job->call), job->y + job->count, job->x, job->count > 0);
    return VP_OK;
}

FAULTY(.devices = VP_ON_CUDA);
