// Takes a row's place in the batch for its place in the stream.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    copy_floats(job->y, job->x, job->count);
    VP_TRY(vp_set_prop(job->call, job->out, vp_int("index", job->row)));
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
