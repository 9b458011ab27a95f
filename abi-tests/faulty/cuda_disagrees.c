// Is one per cent off on the CPU.
#include "driver.h"

static vp_status copy_row(const row_job *job) {
    if (job->args->device != VP_CPU)
        copy_on(vp->stream(job->call), job->y, job->x, job->count);
    else
        for (int64_t i = 0; i < job->count; i++)
            job->y[i] = job->x[i] * 1.01F;
    return VP_OK;
}

FAULTY(.devices = VP_ON_CPU | VP_ON_CUDA);
