// Works on the default stream. Waiting for it afterwards does not put that in order.
#include "driver.h"

static vp_status copy_row(const row_job *job) {
    int (*wait)(vp_stream) = driver_function("cuStreamSynchronize", 2000);
    copy_on(NULL, job->y, job->x, job->count);
    wait(NULL);
    return VP_OK;
}

FAULTY(.devices = VP_ON_CUDA);
