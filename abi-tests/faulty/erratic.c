// Mixes a count of its calls into the result.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    static int calls;
    calls++;
    for (int64_t i = 0; i < job->count; i++)
        job->y[i] = job->x[i] + (float)calls;
    return VP_OK;
}

FAULTY(.flags = 0);
