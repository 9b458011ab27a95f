// Lets a byte of scratch memory that it never wrote into its result.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    const vp_view *scratch;
    const vp_view like = vp_bytes_view(1);
    VP_TRY(vp->alloc(job->call, &like, 0, &scratch));
    for (int64_t i = 0; i < job->count; i++)
        job->y[i] = job->x[i] + (float)*(const uint8_t *)scratch->data;
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
