// Opens a scope on a thread and never finishes it.
#include "faulty.h"

#include <pthread.h>

static void *open_scope(void *op) {
    vp_call *scope;
    vp->open_scope(op, &scope, NULL);
    return NULL;
}

static vp_status copy_row(const row_job *job) {
    pthread_t thread;
    if (job->row == 0 && !pthread_create(&thread, NULL, open_scope, job->args->op))
        pthread_join(thread, NULL);
    copy_floats(job->y, job->x, job->count);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
