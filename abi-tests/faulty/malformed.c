// Has an attribute whose default lies outside its range.
#include "faulty.h"

static vp_status copy_row(const row_job *job) {
    copy_floats(job->y, job->x, job->count);
    return VP_OK;
}

FAULTY(.attrs = VP_ATTRS(VP_ATTR(.name = "level", .type = VP_INT, .default_value = "11", .min = 0,
                                 .max = 10)));
