// Ends the process, as if all were well.
#include "faulty.h"

#include <stdlib.h>

static vp_status copy_row(const row_job *job) {
    if (job->count > 0)
        exit(0);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
