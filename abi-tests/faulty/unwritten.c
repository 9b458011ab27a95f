// Leaves out the last element.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    copy_floats(job->y, job->x, job->count - 1);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
