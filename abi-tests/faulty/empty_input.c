// Asserts that no tensor is empty.
#include "faulty.h"

#include <stdlib.h>

static vp_status copy_row(const row_job *job) {

    if (job->count == 0)
        abort();
    copy_floats(job->y, job->x, job->count);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
