#include "crew.h"

#include <pthread.h>

struct crew {
    planner planner;
    pthread_t planning;
    bool is_planning;
    int workers;
    int max_workers;
    pthread_t working[];
};

static void *work(void *user) {
    const planner *p = user;
    pthread_setname_np(pthread_self(), "vp decode");
    for (job *j; (j = queue_next_job(p->queue));) {
        vp_error err;
        vp_status status = decoders_run(p->decoders, p->queue, j, &err);
        queue_finish(p->queue, j, status, &err);
    }
    return NULL;
}

static bool hire(crew *c) {
    bool hired = c->workers < c->max_workers &&
                 pthread_create(&c->working[c->workers], NULL, work, &c->planner) == 0;
    c->workers += hired;
    return hired;
}

static void submit(void *user, job *j) {
    crew *c = user;
    if (j->count)
        j->nvdec_jobs = decoders_nvdec_jobs(c->planner.decoders, j);
    if (queue_add_job(c->planner.queue, j))
        hire(c); // those already at work can do without
}

static void *plan(void *user) {
    crew *c = user;
    queue *q = c->planner.queue;
    pthread_setname_np(pthread_self(), "vp plan");
    for (video_file *file; (file = queue_next_file(q));) {
        vp_error err;
        vp_status status = plan_file(&c->planner, file, &err);
        job *end = file->end;
        file->end = NULL;
        queue_add_job(q, end);
        queue_finish(q, end, status, &err);
    }
    return NULL;
}

vp_status crew_start(vp_call *call, const vp_args *args, const sampling *rule, int stream,
                     crew **out, queue **q) {
    decoders *all = decoders_new(args->op, args->device);
    queue_limits limits = {FFMAX(1, args->threads), args->read_ahead, args->batch_size};
    int max_workers = limits.threads + (all ? decoders_max_nvdec_jobs(all) : 0);
    crew *c = *out = calloc(1, sizeof *c + max_workers * sizeof *c->working);
    if (!c) {
        decoders_free(all, call);
        return vp_no_memory(call);
    }
    *q = queue_new(limits);
    c->planner =
        (planner){*rule, stream, args->device, limits.threads, limits.bytes, *q, all, submit, c};
    c->max_workers = max_workers;
    c->is_planning = all && *q && hire(c) && pthread_create(&c->planning, NULL, plan, c) == 0;
    return c->is_planning ? VP_OK : vp->fail(call, VP_ERR_MEMORY, "out of memory or threads");
}

void crew_stop(crew *c, vp_call *call) {
    if (!c)
        return;
    if (c->planner.queue)
        queue_stop(c->planner.queue);
    if (c->is_planning)
        pthread_join(c->planning, NULL);
    for (int i = 0; i < c->workers; i++)
        pthread_join(c->working[i], NULL);
    if (c->planner.queue)
        queue_free(c->planner.queue);
    decoders_free(c->planner.decoders, call);
    free(c);
}
