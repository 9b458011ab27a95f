// Taking batches from a pipeline, and ending its epochs.
#include "fail.h"
#include "running.h"

struct vp_batch {
    int32_t rows, outputs;
    vp_item *items[]; // output after output
};

static int32_t rows_at_hand(const vp_pipeline *p) {
    int32_t rows = (int32_t)MIN(node_rows(p->sink), p->config.batch_size);
    for (int32_t row = 0; row < rows && p->sink_epochs > 0; row++)
        if (node_peek(p->sink, row) == EPOCH_END)
            return row;
    return rows;
}

static void make_room(vp_pipeline *p) {
    for (int32_t i = 0; i < p->sink->ins.count; i++)
        node_update(p->sink->ins.at[i]->from);
    pipeline_wake(p);
}

static vp_status take_batch(vp_pipeline *p, int32_t rows, vp_batch **out, vp_error *err) {
    int32_t outputs = p->sink->width;
    vp_batch *batch = malloc(sizeof *batch + (size_t)rows * (size_t)outputs * sizeof(vp_item *));
    if (!batch)
        return no_memory(err);
    *batch = (vp_batch){rows, outputs};
    for (int32_t row = 0; row < rows; row++)
        for (int32_t output = 0; output < outputs; output++)
            batch->items[output * rows + row] = ring_pop(&p->sink->rows);
    p->rows_pulled += rows;
    if (p->config.flags & VP_PIPELINE_STATS)
        p->sampled_at = now_ns();
    make_room(p);
    *out = batch;
    return VP_OK;
}

static bool epoch_is_over(const vp_pipeline *p) {
    if (p->error.code != VP_OK || p->is_committing || (p->sink->ins.count > 0 && !p->sink_epochs))
        return false;
    for (int32_t i = p->node_count - 2; i >= 0; i--)
        if (p->nodes[i].epochs_ended <= p->committed)
            return false;
    return true;
}

// Nodes that commit start nothing new until `committed` grows, so the lock can be let go.
static vp_status commit(vp_pipeline *p, vp_error *err) {
    vp_error why;
    vp_status status = VP_OK;
    p->is_committing = true;
    pthread_mutex_unlock(&p->lock);
    for (node *n = p->nodes; n < p->sink && status == VP_OK; n++)
        if (node_commits(n))
            status = op_commit(n->ops.at[0], p->committed, VP_NO_STREAM, &why);
    pthread_mutex_lock(&p->lock);
    p->is_committing = false;
    pthread_cond_broadcast(&p->for_hosts);
    if (status != VP_OK) {
        pipeline_fail(p, p->sink, &why);
        return fail_copy(err, &why);
    }

    p->committed++;
    p->is_drained = p->fed_in_epoch <= p->committed;
    if (p->sink_epochs > 0) {
        ring_trim(&p->sink->rows, p->sink->rows.count - p->sink->width);
        p->sink_epochs--;
    }
    for (node *n = p->nodes; n < p->sink; n++)
        node_update(n);
    pipeline_wake(p);
    return VP_END;
}

static vp_status stalled(const vp_pipeline *p, vp_error *err) {
    text starved = {0};
    for (const node *n = p->nodes; n < p->sink; n++)
        if (n->name && n->visit == p->visits)
            text_add(&starved, "%s'%s'", starved.length ? " and " : "", n->name);
    return fail(err, VP_ERR_STALLED,
                "nothing can arrive until the pipeline is fed; feed or end %s, or give a timeout "
                "if another thread is going to",
                starved.length ? starved.chars : "its inputs");
}

enum { ASK_AGAIN = VP_MORE, WAIT = VP_PENDING };

static vp_status try_pull(vp_pipeline *p, const host_wait *w, vp_batch **out, vp_error *err) {
    VP_TRY(pipeline_check_running(p, err));
    if (p->counts_host)
        resume_record_pulls(p);
    int32_t rows = rows_at_hand(p);
    if (rows == p->config.batch_size || (rows > 0 && p->sink_epochs > 0))
        return take_batch(p, rows, out, err);
    if (epoch_is_over(p))
        return commit(p, err);
    if (p->is_drained && !is_another_thread(p->feeder))
        return VP_END;

    if (pipeline_is_quiet(p) && pipeline_unblock(p)) {
        pipeline_wake(p);
        return ASK_AGAIN;
    }
    bool is_stuck = pipeline_is_stuck(p);
    if (!pipeline_is_quiet(p) && !is_stuck)
        return WAIT;
    if (rows > 0)
        return take_batch(p, rows, out, err);
    p->is_out_of_memory |= is_stuck;
    if (is_stuck || p->is_committing)
        return WAIT;
    if (p->error.code != VP_OK)
        return fail_copy(err, &p->error);
    return w->timeout_ms < 0 && !is_another_thread(p->feeder) ? stalled(p, err) : WAIT;
}

vp_status vp_pipeline_pull(vp_pipeline *p, int64_t timeout_ms, vp_stream stream, vp_batch **out,
                           vp_error *err) {
    *out = NULL;
    VP_TRY(runtime_check(p->runtime, err));
    // The workers are about to need what the host has let go of, and cannot fence it themselves.
    heap_fence(p->heap, stream, true);

    host_wait w = {p, &p->waiting_pulls, stream, timeout_ms};
    vp_batch *batch = NULL;
    vp_status status;
    pthread_mutex_lock(&p->lock);
    p->puller = thread_id();
    do
        status = try_pull(p, &w, &batch, err);
    while (status == ASK_AGAIN || (status == WAIT && (status = host_wait_step(&w, err)) == VP_OK));
    pthread_mutex_unlock(&p->lock);

    for (int32_t i = 0; batch && i < batch->rows * batch->outputs && status == VP_OK; i++)
        status = item_settle(&batch->items[i], err);
    if (status == VP_OK) {
        *out = batch;
    } else if (batch) {
        vp_batch_release(batch);
        vp_pipeline_cancel(p); // rows are missing, so it must not go on
    }
    if (status == VP_END)
        fail_set(err, status, "the epoch is over");
    heap_run_releases(p->heap);
    return process_conclude(status, err);
}

// One step towards the end, with the lock. VP_END once it is reached.
static vp_status drop_or_wait(vp_pipeline *p, host_wait *w, vp_error *err) {
    if (p->committed >= p->last_epoch)
        return VP_END;
    VP_TRY(pipeline_end_inputs(p, err));
    vp_batch *batch = NULL;
    vp_status status = try_pull(p, w, &batch, err);
    if (batch) {
        pthread_mutex_unlock(&p->lock);
        vp_batch_release(batch);
        pthread_mutex_lock(&p->lock);
    }
    if (status < VP_OK)
        return status;
    // Rows may keep coming without a wait, and the timeout and `interrupted` must still be heeded.
    bool is_due = batch && now_ns() >= MIN(w->next_check, w->deadline);
    return status == WAIT || is_due ? host_wait_step(w, err) : VP_OK;
}

vp_status vp_pipeline_finish(vp_pipeline *p, int64_t timeout_ms, vp_stream stream, vp_error *err) {
    VP_TRY(runtime_check(p->runtime, err));
    host_wait w = {p, &p->waiting_pulls, stream, timeout_ms};
    host_wait_start(&w);
    pthread_mutex_lock(&p->lock);
    p->puller = thread_id();
    vp_status status = pipeline_check_running(p, err);
    while (status == VP_OK)
        status = drop_or_wait(p, &w, err);
    pthread_mutex_unlock(&p->lock);
    heap_run_releases(p->heap);
    return process_conclude(status == VP_END ? VP_OK : status, err);
}

int32_t vp_batch_rows(const vp_batch *batch) { return batch->rows; }

vp_item *const *vp_batch_items(const vp_batch *batch, int32_t output) {
    return output >= 0 && output < batch->outputs ? batch->items + (ptrdiff_t)output * batch->rows
                                                  : NULL;
}

void vp_batch_release(vp_batch *batch) {
    if (!batch)
        return;
    for (int32_t i = 0; i < batch->rows * batch->outputs; i++)
        vp_item_release(batch->items[i]);
    free(batch);
}
