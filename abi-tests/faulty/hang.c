// Never returns.
#include "faulty.h"

#include <unistd.h>

static vp_status copy_row(const row_job *job) {
    while (job->count > 0)
        pause();
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
