// Uses its input as scratch memory.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    copy_floats(job->y, job->x, job->count);
    if (job->count > 0)
        job->x[job->count / 2] = 0;
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
