// Writes before the start of its output.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    copy_floats(job->y, job->x, job->count);
    if (job->count > 0)
        job->y[-1] = 0;
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
