// Waits for the whole device.
#include "driver.h"

static vp_status copy_row(const row_job *job) {
    int (*wait)(void) = driver_function("cuCtxSynchronize", 2000);
    copy_on(vp->stream(job->call), job->y, job->x, job->count);
    wait();
    return VP_OK;
}

FAULTY(.devices = VP_ON_CUDA);
