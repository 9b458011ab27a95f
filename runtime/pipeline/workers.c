// Worker threads, which start as they are needed, and what happens when they wait for memory.
#include "fail.h"
#include "running.h"

// Long enough for another thread of the host's to let go of something.
#define STUCK_PATIENCE (300 * MILLISECOND)

// A worker that waits for memory gives its place to another, which may free some.
static bool may_start_task(const vp_pipeline *p) {
    return p->ready_count > 0 && p->running - p->starved_workers < p->config.threads &&
           !process_exiting;
}

// For an idle worker. Any of them may take a signal, even the one meant for a new thread.
static void await_signal(vp_pipeline *p) {
    while (p->signalled == 0 && !p->is_cancelled)
        pthread_cond_wait(&p->for_workers, &p->lock);
    p->signalled--;
    p->idle--;
}

// Without the lock. Once it is pending, the task belongs to another thread.
static task_state run(task *t) {
    node *n = t->node;
    int32_t rows = t->call.args.rows;
    int64_t start = rows > 0 && node_shares_rows(n) ? now_ns() : 0;
    // Entering once here makes it free for each operator of a chain.
    bool has_entered = process_enter_plugin();
    task_state state = task_run(t);
    if (has_entered)
        process_leave_plugin();
    if (start)
        n->row_ns = state == TASK_DONE ? (now_ns() - start) / rows + 1 : 0;
    return state;
}

static void *work(void *argument) {
    vp_pipeline *p = argument;
    thread_mark_as_ours();
    pthread_setname_np(pthread_self(), "vp worker");
    pthread_mutex_lock(&p->lock);
    await_signal(p);
    while (!p->is_cancelled) {
        task *t = may_start_task(p) ? pipeline_next_task(p) : NULL;
        pipeline_wake(p);
        if (!t) {
            p->idle++;
            await_signal(p);
            continue;
        }
        pthread_mutex_unlock(&p->lock);
        task_state state = run(t);
        heap_run_releases(p->heap);
        pthread_mutex_lock(&p->lock);
        if (state != TASK_PENDING) // or else it is no longer this thread's
            task_settle(t, state);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static void start_worker(vp_pipeline *p) {
    if (vec_reserve(&p->workers, p->workers.count + 1) &&
        thread_start(&p->workers.at[p->workers.count], work, p)) {
        p->workers.count++;
        p->idle++;
        p->signalled++;
    } else if (p->workers.count == p->starved_workers) {
        vp_error why = {VP_ERR_MEMORY, "could not start a thread; check the limit on processes"};
        pipeline_fail(p, p->sink, &why);
        p->lacks_threads = true;
        pipeline_halt(p);
    }
}

void pipeline_wake(vp_pipeline *p) {
    // One at a time: the worker that is on its way wakes the next if there is still work.
    if (may_start_task(p) && p->signalled == 0 && !p->is_cancelled) {
        if (p->idle > 0) {
            p->signalled++;
            pthread_cond_signal(&p->for_workers);
        } else if (p->workers.count - p->starved_workers < p->config.threads) {
            start_worker(p);
        }
    }
    bool has_news = pipeline_is_quiet(p) || p->sink_epochs > 0 ||
                    node_rows(p->sink) >= p->config.batch_size || p->sink->ins.count == 0;
    if ((p->waiting_pulls > 0 && has_news) || p->waiting_feeds > 0)
        pthread_cond_broadcast(&p->for_hosts);
}

void pipeline_halt(vp_pipeline *p) {
    p->is_cancelled = true;
    for (int32_t i = 0; i < p->node_count; i++)
        for (int32_t j = 0; j < p->nodes[i].ops.count; j++)
            p->nodes[i].ops.at[j]->is_cancelled = true;
    pthread_cond_broadcast(&p->for_workers);
    pthread_cond_broadcast(&p->for_hosts);
}

static void count_starved(waiter *self, int32_t change) {
    node_waiter *w = (node_waiter *)self;
    vp_pipeline *p = w->node->pipeline;
    pthread_mutex_lock(&p->lock);
    w->count += change;
    *(w == &w->node->in_worker ? &p->starved_workers : &p->starved_scopes) += change;
    p->stuck_since = 0;
    if (change > 0) {
        for (node *n = p->nodes; p->is_started && n < p->sink; n++)
            node_update(n); // none waits for a fuller batch now
        pipeline_wake(p);
        pthread_cond_broadcast(&p->for_hosts); // only a host thread can fence
    }
    pthread_mutex_unlock(&p->lock);
}

static void begin_starving(waiter *self) { count_starved(self, 1); }
static void end_starving(waiter *self) { count_starved(self, -1); }

static void name_holders(const vp_pipeline *p, vp_error *why) {
    text holders = {0};
    for (const node *n = p->nodes; n <= p->sink; n++) {
        int64_t bytes = n->rows.bytes + n->history.bytes;
        for (int32_t i = 0; i < n->ins.count; i++)
            bytes += n->ins.at[i]->waiting.bytes;
        if (bytes > 0)
            text_add(&holders, "%s before %s, ", text_bytes(bytes).chars, node_name(n));
    }
    fail_set(why, VP_ERR_MEMORY, "%s (%s%s with the host or the operators)", why->message,
             holders.chars, holders.length ? "the rest" : "all of it is");
}

static bool should_give_up(waiter *self, vp_error *why) {
    const node *n = ((node_waiter *)self)->node;
    vp_pipeline *p = n->pipeline;
    pthread_mutex_lock(&p->lock);
    // Nothing waits for an operator that is still being created.
    bool is_hopeless = p->is_out_of_memory || !p->is_started;
    bool is_cancelled =
        p->is_cancelled || process_exiting || (p->is_started && n->ops.at[0]->is_cancelled);
    if (is_cancelled)
        fail_set(why, VP_ERR_CANCELLED, "cancelled");
    else if (is_hopeless && p->is_started)
        name_holders(p, why);
    pthread_mutex_unlock(&p->lock);
    return is_cancelled || is_hopeless;
}

void node_init_waiters(node *n) {
    n->in_worker = (node_waiter){{begin_starving, should_give_up, end_starving}, n, 0};
    n->in_scope = n->in_worker;
}

static bool all_are_starved(const vp_pipeline *p) {
    if (p->starved_workers + p->starved_scopes == 0 || p->ready_count > 0)
        return false;
    for (const node *n = p->nodes; n < p->sink; n++)
        if (n->in_scope.count == 0 &&
            n->tasks[TASK_RUNNING] + n->tasks[TASK_PENDING] > n->in_worker.count)
            return false;
    return true;
}

bool pipeline_is_stuck(vp_pipeline *p) {
    if (!all_are_starved(p))
        return false;
    int64_t releases = heap_releases(p->heap);
    if (p->stuck_since == 0 || releases != p->stuck_at) {
        p->stuck_since = now_ns();
        p->stuck_at = releases;
    }
    return now_ns() - p->stuck_since > STUCK_PATIENCE;
}
