// Which node may start a task, and how large a one.
#include "running.h"

enum { SHORTEST_TASK_NS = 50000 };

static bool is_full(const edge *e) {
    const node *to = e->to;
    if (e->waiting.count + node_rows(to) >= to->limit)
        return true;
    return to != to->pipeline->sink && e->waiting.bytes + to->rows.bytes >= to->pipeline->backlog;
}

// A launch for one frame takes nearly as long as one for a batch. So while more is on its way, a
// node on a GPU waits for the rows that complete the host's batch, which the host waits for anyway.
static bool awaits_batch(const node *n) {
    const vp_pipeline *p = n->pipeline;
    if (n->ins.count == 0 || !n->ops.at[0]->setting.dev || n->is_transfer || node_emits_any(n) ||
        n->tasks[TASK_AGAIN] > 0 || n->rows.bytes >= p->backlog ||
        p->starved_workers + p->starved_scopes > 0)
        return false;
    int64_t wanted = p->config.batch_size - n->place % p->config.batch_size;
    if (node_rows(n) >= wanted + n->ops.at[0]->type->schema.window_after)
        return false;
    while ((n = node_awaited(n)))
        if (n->first_task || n->rows.count > 0)
            return true;
    return false;
}

static bool has_room(const node *n) {
    if (n->is_forced)
        return true;
    if (awaits_batch(n))
        return false;
    for (int32_t i = 0; i < n->outs.count; i++)
        if (is_full(n->outs.at[i]))
            return false;
    // Leave the other half of the cap to the operators that will turn these items into results.
    return !(node_is_source(n) || n->is_transfer) || !heap_is_tight(n->pipeline->heap);
}

// How many of the first `most` rows have their whole window. Holes are no one's neighbours.
static int64_t rows_with_window(const node *n, int64_t most) {
    int64_t after = n->ops.at[0]->type->schema.window_after;
    int64_t live = 0;
    for (int64_t row = 0; after && row < node_rows(n) && live < most + after; row++) {
        if (is_boundary(node_peek(n, row)))
            return most;
        live += node_peek(n, row) != HOLE;
    }
    return after ? MAX(live - after, 0) : most;
}

// A task whose call is to go on. Emissions leave in order, so only the first may make more.
static task *task_to_continue(const node *n) {
    if (n->tasks[TASK_AGAIN] == 0 || (n->tasks[TASK_RUNNING] > 0 && !node_is_concurrent(n)))
        return NULL;
    task *t = n->first_task;
    while (t->state != TASK_AGAIN && !node_emits_any(n))
        t = t->next;
    return t->state == TASK_AGAIN ? t : NULL;
}

static bool can_cut_task(const node *n) {
    const vp_pipeline *p = n->pipeline;
    const vp_operator *schema = &n->ops.at[0]->type->schema;
    if (n->rows.count == 0 || n->is_flushing || (schema->commit && n->epochs_begun > p->committed))
        return false;
    if (is_boundary(node_peek(n, 0)) && (op_flushes(n->ops.at[0]) || node_is_source(n)))
        return !n->first_task;
    int32_t pending = n->tasks[TASK_PENDING];
    bool is_alone = n->tasks[TASK_RUNNING] == 0 && n->tasks[TASK_AGAIN] == 0;
    bool is_busy = n->in_flight >= 2 * (int64_t)MAX(p->config.batch_size, p->config.threads) &&
                   (!is_alone || n->tasks[TASK_DONE] >= (int32_t)schema->max_pending);
    if (is_busy || (uint32_t)pending >= schema->max_pending ||
        (!is_alone && !node_is_concurrent(n)))
        return false;
    return is_boundary(node_peek(n, 0)) || rows_with_window(n, 1) > 0;
}

static bool has_work(const node *n) {
    const vp_pipeline *p = n->pipeline;
    if (p->is_cancelled || n->has_failed || n == p->sink ||
        (p->error.code != VP_OK && n->ins.count == 0))
        return false;
    if (n->ops.count == 0)
        return n->rows.count > 0;
    return task_to_continue(n) || can_cut_task(n);
}

static void update_consumers(const node *n) {
    for (int32_t i = 0; i < n->outs.count; i++)
        node_update(n->outs.at[i]->to);
}

static void update_producers(const node *n) {
    for (int32_t i = 0; i < n->ins.count; i++)
        node_update(n->ins.at[i]->from);
}

static void pass_on_fed_items(node *n) {
    bool has_sent = false;
    for (; has_work(n) && has_room(n); has_sent = true) {
        n->is_forced = false;
        node_send(n, 0, ring_pop(&n->rows));
    }
    if (has_sent)
        update_consumers(n);
}

void node_update(node *n) {
    vp_pipeline *p = n->pipeline;
    if (n->ops.count == 0) {
        pass_on_fed_items(n);
        return;
    }
    uint64_t bit = UINT64_C(1) << n->index % 64;
    bool was_ready = p->ready[n->index / 64] & bit;
    bool is_ready = has_work(n) && has_room(n);
    if (is_ready != was_ready) {
        p->ready[n->index / 64] ^= bit;
        p->ready_count += is_ready ? 1 : -1;
    }
}

void node_update_around(node *n) {
    for (int32_t i = 0; i < n->outs.count; i++) {
        node *to = n->outs.at[i]->to;
        node_update(to);
        // Pairing may have taken entries off its other edges.
        if (to->ins.count > 1)
            update_producers(to);
    }
    node_update(n);
}

// On the CPU the rows are shared out among the threads, but not in pieces that take less time than
// waking a thread does.
static int64_t task_size(const node *n) {
    const vp_pipeline *p = n->pipeline;
    int64_t rows = p->config.batch_size;
    if (node_shares_rows(n)) {
        int64_t share = (node_rows(n) + p->config.threads - 1) / p->config.threads;
        int64_t row_ns = n->row_ns;
        rows = MIN(rows, MAX(share, row_ns ? SHORTEST_TASK_NS / row_ns : 1));
    }
    return rows_with_window(n, rows);
}

task *pipeline_next_task(vp_pipeline *p) {
    while (p->ready_count > 0) {
        // The node nearest the sink goes first: it frees memory, and its input is in cache.
        int32_t word = p->node_count / 64;
        while (!p->ready[word])
            word--;
        node *n = &p->nodes[word * 64 + 63 - __builtin_clzll(p->ready[word])];
        n->is_forced = false;
        n->peak_backlog = MAX(n->peak_backlog, n->rows.bytes);
        task *t = task_to_continue(n);
        if (t)
            task_set_state(t, TASK_RUNNING);
        else
            t = task_cut(n, task_size(n));
        update_producers(n);
        node_update(n);
        if (t)
            return t;
    }
    return NULL;
}

static bool force(node *n) {
    if (!has_work(n))
        return false;
    n->is_forced = true;
    node_update(n);
    return true;
}

// Spreads `visit` from the nodes that have it to the producers that they lack entries from.
static bool force_wanted(vp_pipeline *p, int64_t visit) {
    for (bool is_spreading = true; is_spreading;) {
        is_spreading = false;
        for (int32_t i = p->node_count - 1; i >= 0; i--) {
            node *n = &p->nodes[i];
            if (n->visit != visit || n->has_failed || n->is_jammed)
                continue;
            if (force(n))
                return true;
            for (int32_t j = 0; j < n->ins.count; j++) {
                node *from = n->ins.at[j]->from;
                if (n->ins.at[j]->waiting.count > 0 || from->visit == visit)
                    continue;
                from->visit = visit;
                is_spreading |= from > n; // a gate can point backwards
            }
        }
    }
    return false;
}

bool pipeline_unblock(vp_pipeline *p) {
    int64_t visit = ++p->visits;
    if (p->sink->ins.count > 0 && p->sink_epochs == 0) {
        p->sink->visit = visit;
    } else {
        // The outputs are complete, and the epoch now waits for the branches that lead to none.
        for (node *n = p->nodes; n < p->sink; n++)
            if (n->outs.count == 0 && n->epochs_ended <= p->committed)
                n->visit = visit;
    }
    return force_wanted(p, visit);
}
