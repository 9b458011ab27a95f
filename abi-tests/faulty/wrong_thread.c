// Uses its call on a thread of its own, without vp->resume_call.
#include "faulty.h"

#include <pthread.h>

static void *label(void *argument) {
    const row_job *job = argument;
    vp_set_prop(job->call, job->out, vp_int("row", job->row));
    return NULL;
}

static vp_status copy_row(const row_job *job) {
    copy_floats(job->y, job->x, job->count);
    pthread_t thread;
    if (!pthread_create(&thread, NULL, label, (void *)job))
        pthread_join(thread, NULL);
    return VP_OK;
}

FAULTY(.flags = VP_OP_CONCURRENT);
