// Exports a helper.
#include "faulty.h"

VP_EXPORT int helper(void);
int helper(void) { return 0; }

static vp_status copy_row(const row_job *job) {
    copy_floats(job->y, job->x, job->count);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
