// Sending entries along edges, and pairing a node's inputs into rows.
#include "fail.h"
#include "running.h"

#include <inttypes.h>

void pipeline_fail(vp_pipeline *p, const node *where, const vp_error *why) {
    // What reaches a later node had already passed the earlier one, so its failure came first.
    if (p->error.code != VP_OK && (where->index <= p->error_node || why->code == VP_ERR_CANCELLED ||
                                   why->code == VP_ERR_MEMORY || why->code == VP_ERR_DEVICE))
        return;
    p->error = *why;
    p->error_node = where->index;
    for (node *n = p->nodes; n < p->sink; n++) {
        if (node_is_source(n)) {
            n->ops.at[0]->is_cancelled = true;
            node_update(n);
        }
    }
}

// The node takes no more rows. Those that it has are still processed.
static void jam(node *n, const vp_error *why) {
    n->is_jammed = true;
    pipeline_fail(n->pipeline, n, why);
}

static bool reserve(node *n, ring *r, int64_t more) {
    if (ring_reserve(r, more))
        return true;
    vp_error why;
    fail_set(&why, VP_ERR_MEMORY, "%s: out of memory", node_name(n));
    jam(n, &why);
    return false;
}

bool node_push_marker(node *n, entry marker) {
    bool is_sink = n == n->pipeline->sink;
    if (is_sink && is_boundary(marker) && n->pipeline->counts_host)
        resume_note_segment(n->pipeline);
    if (is_sink && marker != EPOCH_END)
        return true; // batches span segments, and close up over holes
    if (!ring_reserve(&n->rows, n->width))
        return false;
    for (int32_t i = 0; i < n->width; i++)
        ring_push(&n->rows, i == 0 ? marker : NULL);
    n->pipeline->sink_epochs += is_sink;
    return true;
}

static entry head(const edge *e) { return e->waiting.count ? ring_at(&e->waiting, 0) : NULL; }

static void pass_boundary(node *n, entry boundary) {
    for (int32_t i = 0; i < n->ins.count; i++)
        if (head(n->ins.at[i]) == boundary)
            ring_pop(&n->ins.at[i]->waiting);
    node_push_marker(n, boundary);
    n->paired = 0;
}

static void pass_row(node *n) {
    bool is_hole = false;
    for (int32_t i = 0; i < n->ins.count; i++)
        is_hole |= head(n->ins.at[i]) == HOLE;
    for (int32_t i = 0; i < n->ins.count; i++) {
        edge *e = n->ins.at[i];
        entry taken = ring_pop(&e->waiting);
        if (is_hole)
            entry_release(taken);
        else if (e->port != GATE)
            ring_push(&n->rows, taken);
    }
    if (is_hole)
        node_push_marker(n, HOLE);
    n->paired++;
}

static const char *input_name(const node *n, int32_t index) {
    if (n->ins.at[index]->port == GATE)
        return node_last_op(n->ins.at[index]->from)->type->name;
    if (n == n->pipeline->sink)
        return n->pipeline->output_names.at[index];
    return n->ops.at[0]->type->schema.inputs[index]->name;
}

static void report_uneven(node *n, int32_t ended, int32_t going) {
    vp_error why;
    fail_set(&why, VP_ERR_INPUT,
             "%s: '%s' ended%s after %" PRId64 " items but '%s' has more; they are paired by "
             "position, so give them the same length",
             node_name(n), input_name(n, ended),
             head(n->ins.at[ended]) == SEGMENT_END ? " a file or segment" : "", n->paired,
             input_name(n, going));
    jam(n, &why);
}

// Makes one row or marker of the edges' heads; false if that must wait. Segment ends have to agree
// only among edges that can have any, so a list of labels pairs with the frames of many files.
static bool pair(node *n) {
    int32_t ended = -1;
    int32_t going = -1;
    bool is_short = false;
    bool has_segment_end = false;
    bool segment_goes_on = false;
    for (int32_t i = 0; i < n->ins.count; i++) {
        entry e = head(n->ins.at[i]);
        is_short |= !e;
        has_segment_end |= e == SEGMENT_END;
        segment_goes_on |= n->ins.at[i]->from->is_segmented && !is_boundary(e);
        *(is_boundary(e) ? &ended : &going) = i;
    }
    bool ends_segment = has_segment_end && !segment_goes_on;
    if ((is_short && !ends_segment) || !reserve(n, &n->rows, n->width))
        return false;
    if (ends_segment || going < 0)
        pass_boundary(n, ends_segment ? SEGMENT_END : EPOCH_END);
    else if (ended < 0)
        pass_row(n);
    else
        report_uneven(n, ended, going);
    return !n->is_jammed;
}

static void deliver(edge *to, entry e) {
    node *n = to->to;
    bool is_alone = n->ins.count == 1;
    if (n->is_jammed || !reserve(n, is_alone ? &n->rows : &to->waiting, n->width)) {
        entry_release(e);
    } else if (is_alone && is_item(e)) {
        ring_push(&n->rows, e);
    } else if (is_alone) {
        node_push_marker(n, e);
    } else {
        ring_push(&to->waiting, e);
        while (pair(n)) {
        }
    }
}

void node_send(node *n, int32_t port, entry e) {
    for (int32_t i = 0; i < n->outs.count; i++) {
        edge *out = n->outs.at[i];
        if (out->port == port || is_boundary(e) || e == HOLE)
            deliver(out, is_item(e) ? item_retain(e) : e);
    }
    entry_release(e);
    n->epochs_ended += e == EPOCH_END;
}
