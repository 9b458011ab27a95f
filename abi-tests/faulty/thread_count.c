// Splits a sum into one part for each thread, so its rounding depends on their number.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    const int32_t parts = job->args->threads;
    float total = 0;
    for (int32_t part = 0; part < parts; part++) {
        float sum = 0;
        for (int64_t i = part; i < job->count; i += parts)
            sum += job->x[i] / 3;
        total += sum;
    }
    for (int64_t i = 0; i < job->count; i++)
        job->y[i] = total;
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
