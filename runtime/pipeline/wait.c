// How a host thread waits in a feed or a pull.
#include "fail.h"
#include "running.h"

#include <inttypes.h>

#define CHECK_INTERVAL (50 * MILLISECOND)

bool is_another_thread(int id) { return id != 0 && id != thread_id() && thread_is_alive(id); }

vp_status pipeline_check_running(const vp_pipeline *p, vp_error *err) {
    if (!p->is_cancelled)
        return VP_OK;
    if (p->lacks_threads)
        return fail_copy(err, &p->error);
    return fail(err, VP_ERR_CANCELLED, "the pipeline was cancelled");
}

void host_wait_start(host_wait *w) {
    int64_t now = now_ns();
    bool is_far = w->timeout_ms < 0 || w->timeout_ms > INT64_MAX / 4 / MILLISECOND;
    w->deadline = is_far ? INT64_MAX : now + w->timeout_ms * MILLISECOND;
    w->next_check = now + CHECK_INTERVAL;
}

vp_status host_wait_step(host_wait *w, vp_error *err) {
    vp_pipeline *p = w->pipeline;
    if (w->deadline == 0)
        host_wait_start(w);
    int64_t now = now_ns();
    if (now >= w->deadline)
        return fail(err, VP_ERR_TIMEOUT, "timed out after %" PRId64 " ms", w->timeout_ms);

    bool is_starved = p->starved_workers + p->starved_scopes > 0 || w->is_starved;
    bool samples = (p->config.flags & VP_PIPELINE_STATS) && w->waiting == &p->waiting_pulls;
    int64_t until = MIN(w->deadline, is_starved || samples ? now + MILLISECOND : w->next_check);
    ++*w->waiting;
    cond_wait_until(&p->for_hosts, &p->lock, until);
    --*w->waiting;

    int64_t start = now;
    now = now_ns();
    if (samples)
        pipeline_charge_wait(p, now - start);
    if (trace_is_on)
        trace_span(this_thread_track(), "wait", w->waiting == &p->waiting_pulls ? "pull" : "feed",
                   start, now, "");
    bool is_time = now >= w->next_check;
    if (!is_time && p->starved_workers + p->starved_scopes == 0)
        return VP_OK;
    pthread_mutex_unlock(&p->lock);
    vp_status status = runtime_check(p->runtime, err);
    if (status == VP_OK) {
        heap_fence(p->heap, w->stream, true);
        heap_run_releases(p->heap);
    }
    if (is_time) {
        w->next_check = now + CHECK_INTERVAL;
        if (status == VP_OK && p->config.interrupted && p->config.interrupted(p->config.user))
            status = fail(err, VP_ERR_CANCELLED, "interrupted");
    }
    pthread_mutex_lock(&p->lock);
    return status;
}
