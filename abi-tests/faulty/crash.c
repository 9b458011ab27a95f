// Crashes on a tensor that is larger than the first.
#include "faulty.h"

#include <signal.h>

static vp_status copy_row(const row_job *job) {
    if (job->count > 1000)
        raise(SIGSEGV);
    copy_floats(job->y, job->x, job->count);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
