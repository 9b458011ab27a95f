// A task's life: cut from a node's rows, run through its operators, published in order.
#include "fail.h"
#include "running.h"

static vp_status place(vp_call *call, int32_t port, int32_t row, const vp_view *like, origin from,
                       vp_item **out) {
    const task *t = (task *)call;
    bool is_last = t->step == t->node->ops.count - 1;
    if (!is_last && call->recording && from == ON_DEVICE)
        return recording_scratch(call->recording, &call->site, like, out, &call->error);
    slabs *s = is_last ? t->node->slabs[port] : NULL;
    if (!s)
        return VP_OK;
    return slabs_place(s, &call->site, node_emits_any(t->node) ? -1 : t->place + row, like, from,
                       out, &call->error);
}

static void leg_ended(vp_call *call, vp_status status);

static void start_call(task *t, call_kind kind, int64_t position, int64_t epoch) {
    static const call_owner owner = {place, leg_ended, .writes_in_place = false};
    call_init(&t->call, t->node->ops.at[t->step], kind, &owner);
    t->call.waiter = &t->node->in_worker.base;
    t->call.args.position = position;
    t->call.args.epoch = epoch;
}

static void release_inputs(task *t) {
    while (t->inputs.count > 0)
        item_release(t->inputs.at[--t->inputs.count]);
}

static void clear(task *t) {
    call_dispose(&t->call);
    release_inputs(t);
    while (t->reports.count > 0)
        item_release(t->reports.at[--t->reports.count]);
}

static void free_cleared(task *t) {
    vec_free(&t->marks);
    vec_free(&t->inputs);
    vec_free(&t->reports);
    free(t);
}

void task_free(task *t) {
    if (t->node)
        clear(t);
    free_cleared(t);
}

static void count_task(const task *t, int32_t change) {
    vp_pipeline *p = t->node->pipeline;
    t->node->tasks[t->state] += change;
    p->running += t->state == TASK_RUNNING ? change : 0;
    p->pending += t->state == TASK_PENDING ? change : 0;
}

void task_set_state(task *t, task_state state) {
    count_task(t, -1);
    t->state = state;
    count_task(t, 1);
}

// ---- Cutting

static task *new_task(node *n) {
    vp_pipeline *p = n->pipeline;
    task *t = p->spare_tasks;
    if (t) {
        p->spare_tasks = t->next;
    } else if ((t = malloc(sizeof *t))) {
        vec_init(&t->marks);
        vec_init(&t->inputs);
        vec_init(&t->reports);
    } else {
        return NULL;
    }
    t->node = n;
    t->next = NULL;
    t->state = TASK_RUNNING;
    t->has_call = false;
    t->step = t->weight = t->marks.count = 0;
    t->place = n->place;
    t->error.code = VP_OK;
    start_call(t, CALL_RUN, n->position, n->epochs_begun);
    return t;
}

// Gives the task its own references to a row that stays where it is.
static bool share_row(task *t, const ring *from, int64_t row) {
    int32_t width = t->node->width;
    if (!vec_reserve(&t->inputs, (int64_t)t->inputs.count + width))
        return false;
    for (int32_t i = 0; i < width; i++) {
        t->inputs.at[t->inputs.count++] = item_retain(ring_at(from, row * width + i));
    }
    return true;
}

static bool take_row(task *t) {
    node *n = t->node;
    int64_t before = (int64_t)n->ops.at[0]->type->schema.window_before * n->width;
    if (!vec_reserve(&t->inputs, (int64_t)t->inputs.count + n->width) ||
        (!node_emits_any(n) && !vec_push(&t->marks, ROW)) ||
        (before && !ring_reserve(&n->history, n->width)))
        return false;
    for (int32_t i = 0; i < n->width; i++) {
        vp_item *item = ring_pop(&n->rows);
        t->inputs.at[t->inputs.count++] = item;
        if (before)
            ring_push(&n->history, item_retain(item));
    }
    ring_trim(&n->history, before);
    t->call.args.rows++;
    t->has_call = true;
    n->position++;
    n->place++;
    return true;
}

static bool take_marker(task *t) {
    node *n = t->node;
    entry marker = node_peek(n, 0);
    if (marker == ROW)
        t->has_call = true; // a source's one call
    else if (!vec_push(&t->marks, marker))
        return false;
    ring_trim(&n->rows, n->rows.count - n->width);
    if (is_boundary(marker))
        ring_trim(&n->history, 0);
    if (marker == EPOCH_END) {
        // The host's next batch starts afresh. Tiny epochs share a slab, so as not to waste it.
        int64_t batch = n->pipeline->config.batch_size;
        if (n->position >= batch)
            n->place += (batch - n->place % batch) % batch;
        n->position = 0;
        n->epochs_begun++;
    }
    return true;
}

static bool take_flush(task *t, call_kind kind) {
    node *n = t->node;
    start_call(t, kind, n->position, n->epochs_begun);
    t->has_call = n->is_flushing = true;
    n->is_mid_segment = false;
    // An epoch's end that closes a segment stays, for the next task.
    return (kind == CALL_FLUSH && node_peek(n, 0) == EPOCH_END) || take_marker(t);
}

static bool add_later_rows(task *t) {
    const node *n = t->node;
    int32_t after = (int32_t)n->ops.at[0]->type->schema.window_after;
    for (int64_t row = 0; row < node_rows(n) && t->call.after < after; row++) {
        if (is_boundary(node_peek(n, row)))
            break;
        if (node_peek(n, row) == HOLE)
            continue;
        if (!share_row(t, &n->rows, row))
            return false;
        t->call.after++;
    }
    return true;
}

static bool take_rows(task *t, int64_t most) {
    node *n = t->node;
    const vp_operator *schema = &n->ops.at[0]->type->schema;
    bool is_temporal = schema->flush || schema->window_before || schema->window_after;
    for (; t->call.before < n->history.count / n->width; t->call.before++)
        if (!share_row(t, &n->history, t->call.before))
            return false;
    for (; n->rows.count > 0 && t->call.args.rows < most; t->weight++) {
        entry next = node_peek(n, 0);
        if (next == EPOCH_END || (next == SEGMENT_END && is_temporal) ||
            (!is_item(next) && node_emits_any(n)))
            break;
        if (!(is_item(next) ? take_row(t) : take_marker(t)))
            return false;
    }
    return add_later_rows(t);
}

static bool fill(task *t, int64_t rows) {
    node *n = t->node;
    const vp_operator *schema = &n->ops.at[0]->type->schema;
    entry first = node_peek(n, 0);
    if (schema->flush && (first == SEGMENT_END || (first == EPOCH_END && n->is_mid_segment)))
        return take_flush(t, CALL_FLUSH);
    if (schema->flush_epoch && first == EPOCH_END)
        return take_flush(t, CALL_FLUSH_EPOCH);
    if (!take_rows(t, rows))
        return false;
    if (t->weight == 0 && !take_marker(t))
        return false;
    t->weight = MAX(t->weight, 1);
    n->is_mid_segment |= t->has_call;
    return true;
}

task *task_cut(node *n, int64_t rows) {
    task *t = new_task(n);
    if (!t || !fill(t, rows)) {
        if (t)
            task_free(t);
        n->has_failed = true;
        vp_error why;
        fail_set(&why, VP_ERR_MEMORY, "%s: out of memory", n->ops.at[0]->type->name);
        pipeline_fail(n->pipeline, n, &why);
        return NULL;
    }
    *(n->first_task ? &n->last_task->next : &n->first_task) = t;
    n->last_task = t;
    n->in_flight += t->weight;
    count_task(t, 1);
    return t;
}

// ---- Running

// Brings the marks into line with a finished call: holes for its dropped rows, and nothing from
// its first unsound row on.
static void mark_results(task *t, bool has_failed) {
    const vp_call *call = &t->call;
    int32_t slots = op_slots(call->op);
    int32_t slot = 0;
    for (int32_t i = 0; i < t->marks.count; i++) {
        bool is_row = t->marks.at[i] == ROW;
        if (has_failed && (is_row || call_is_flush(call)) && slot >= call->emitted.count)
            t->marks.count = i;
        else if (is_row && call->emitted.at[(slot += slots) - 1].kind == EMIT_HOLE)
            t->marks.at[i] = HOLE;
    }
}

// Makes the outputs of one operator of a chain the inputs of the next.
static void next_step(task *t) {
    vp_call *call = &t->call;
    for (int32_t i = 0; i < call->emitted.count; i++) {
        emission *e = &call->emitted.at[i];
        if (e->kind == EMIT_ITEM) { // there is room: each row had an input
            t->inputs.at[t->inputs.count++] = e->item;
            e->item = NULL;
        }
    }
    int64_t position = call->args.position;
    int64_t epoch = call->args.epoch;
    call_dispose(call);
    t->step++;
    start_call(t, CALL_RUN, position, epoch);
    call->args.rows = t->inputs.count;
    t->has_call = t->inputs.count > 0;
}

static vp_status keep_reports(task *t, vp_status status) {
    vp_call *call = &t->call;
    if (!vec_reserve(&t->reports, t->reports.count + call->reports.count))
        return no_memory(&call->error);
    for (int32_t i = 0; i < call->reports.count; i++)
        t->reports.at[t->reports.count++] = call->reports.at[i];
    call->reports.count = 0;
    return status;
}

// Deals with the end of a leg that was not VP_PENDING. TASK_RUNNING: the chain goes on.
static task_state absorb(task *t, vp_status status) {
    status = keep_reports(t, status);
    if (status == VP_MORE)
        return TASK_AGAIN;
    if (status != VP_OK)
        t->error = t->call.error; // earlier in the stream than any that it has had
    mark_results(t, status != VP_OK);
    // Before the outputs move on, so that whoever gets one that was an input has it alone.
    call_release_held(&t->call);
    release_inputs(t);
    if (t->step == t->node->ops.count - 1)
        return TASK_DONE;
    next_step(t);
    return t->has_call ? TASK_RUNNING : TASK_DONE;
}

static void leg_ended(vp_call *call, vp_status status) {
    task *t = (task *)call;
    if (status != VP_PENDING && !t->is_resumed)
        return; // task_run has the status
    task_state state = status == VP_PENDING ? TASK_PENDING : absorb(t, status);
    vp_pipeline *p = t->node->pipeline;
    t->is_resumed = true;
    pthread_mutex_lock(&p->lock);
    task_settle(t, state == TASK_RUNNING ? TASK_AGAIN : state);
    pipeline_wake(p);
    pthread_mutex_unlock(&p->lock);
}

task_state task_run(task *t) {
    vp_call *call = &t->call;
    task_state state = t->has_call ? TASK_RUNNING : TASK_DONE;
    // Observed calls launch at once, so that each shows its own time.
    recording *r = op_is_observed(call->op) ? NULL : t->node->recording;
    if (r)
        recording_reset(r);
    while (state == TASK_RUNNING) {
        t->is_resumed = false;
        call->recording = r;
        call->is_mid_chain = t->step < t->node->ops.count - 1;
        vp_status status =
            call->has_begun ? VP_OK : call_set_inputs(call, t->inputs.at, t->inputs.count);
        if (status == VP_OK)
            status = call_invoke(call);
        state = status == VP_PENDING ? TASK_PENDING : absorb(t, status);
    }
    return state;
}

// ---- Publishing

static void publish_reports(task *t) {
    vp_pipeline *p = t->node->pipeline;
    if (t->reports.count > 0 && !ring_reserve(&p->failures, t->reports.count)) {
        fail_set(&t->error, VP_ERR_MEMORY, "%s: out of memory", t->call.op->type->name);
        return;
    }
    for (int32_t i = 0; i < t->reports.count; i++)
        ring_push(&p->failures, t->reports.at[i]);
    p->failure_count += t->reports.count;
    t->reports.count = 0;
}

static void publish_emissions(task *t) {
    for (int32_t i = 0; i < t->call.emitted.count; i++) {
        const emission *e = &t->call.emitted.at[i];
        node_send(t->node, e->port,
                  e->kind == EMIT_ITEM   ? e->item
                  : e->kind == EMIT_HOLE ? HOLE
                                         : SEGMENT_END);
    }
    t->call.emitted.count = 0;
}

static void publish_marks(task *t) {
    node *n = t->node;
    int32_t outputs = t->call.op->type->outputs;
    emission *slot = t->call.emitted.at;
    for (int32_t i = 0; i < t->marks.count; i++) {
        if (t->marks.at[i] == ROW) {
            while (slot->kind == EMIT_HOLE)
                slot++;
            for (int32_t port = 0; port < outputs; port++) {
                node_send(n, port, slot[port].item);
                slot[port].item = NULL;
            }
            slot += MAX(outputs, 1);
        }
        node_send(n, GATE, t->marks.at[i]);
    }
}

static void publish(task *t) {
    node *n = t->node;
    if (n->has_failed)
        return;
    publish_reports(t);
    if (node_emits_any(n))
        publish_emissions(t);
    if (t->state == TASK_DONE)
        publish_marks(t);
    if (t->error.code != VP_OK) {
        n->has_failed = true;
        pipeline_fail(n->pipeline, n, &t->error);
    }
}

void task_settle(task *t, task_state state) {
    node *n = t->node;
    vp_pipeline *p = n->pipeline;
    task_set_state(t, state);
    while ((t = n->first_task) && (t->state == TASK_DONE || t->state == TASK_AGAIN)) {
        publish(t);
        if (t->state == TASK_AGAIN)
            break;
        n->first_task = t->next;
        n->in_flight -= t->weight;
        n->is_flushing = false;
        count_task(t, -1);
        clear(t);
        t->node = NULL;
        t->next = p->spare_tasks;
        p->spare_tasks = t;
    }
    node_update_around(n);
}
