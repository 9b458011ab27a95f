// Rounds the length up to whole vectors.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    memset(job->y, 0, (size_t)(job->count + 3) / 4 * 4 * sizeof(float));
    copy_floats(job->y, job->x, job->count);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
