// Calling an operator now, on the host's thread and stream.
#include "call.h"
#include "fail.h"

#include <string.h>
#include <vp_abi/pipeline.h>

typedef struct eager_call {
    vp_call call;
    waiter waiter;
    vp_item *const *destinations; // the host's outputs
    bool is_settled;              // under the operator's lock, once a leg has been pending
    bool was_pending;
    bool is_on_host_thread;
    vp_status status;
} eager_call;

vp_status vp_op_create(vp_runtime *runtime, const char *name, const vp_value *const *attrs,
                       int32_t attr_count, int32_t device_id, vp_op **out, vp_error *err) {
    op_type *type;
    props *resolved;
    op_setting setting = {.batch_size = VP_MAX_BATCH, .threads = usable_cores()};
    VP_TRY(op_type_find(runtime, name, &type, err));
    if (device_id != VP_CPU && (type->schema.devices & VP_ON_CUDA))
        VP_TRY(device_get(device_id, &setting.dev, err));
    VP_TRY(attrs_resolve(type, attrs, attr_count, &resolved, err));
    vp_status status = op_create(runtime, type, resolved, &setting, out, err);
    props_release(resolved);
    return status;
}

void vp_op_destroy(vp_op *op) {
    if (!op || !process_owns(heap_generation(op->runtime->heap)))
        return;
    heap *h = op->runtime->heap;
    op_stop(op);
    op_free(op);
    heap_run_releases(h);
}

static bool overlaps_an_input(const vp_call *call, const vp_item *item) {
    for (int32_t i = 0; i < call->inputs.count; i++)
        if (layout_overlaps(&item->view, &call->inputs.at[i]->view))
            return true;
    return false;
}

// Lets the plugin write straight into the host's output, where that is just what it asked for.
static vp_status place(vp_call *call, int32_t port, int32_t row, const vp_view *like, origin from,
                       vp_item **out) {
    if (op_has(call->op, VP_OP_EMITS_ANY))
        return VP_OK;
    vp_item *given = ((eager_call *)call)->destinations[row * call->op->type->outputs + port];
    if (!given)
        return VP_OK;
    vp_view view;
    VP_TRY(layout_read(&view, like, &call->error));
    if (!layout_matches(&view, &given->view) || !layout_is_dense(&given->view) ||
        (given->view.flags & VP_VIEW_READ_ONLY) || from == PINNED ||
        item_device(given) != call->site.dev || overlaps_an_input(call, given))
        return VP_OK;
    layout_pack(&view);
    layout_place(&view, layout_start(&given->view));
    view.device = given->view.device;
    view.flags &= ~VP_VIEW_READ_ONLY;
    return item_make(buffer_retain(given->buffer), &view, out, &call->error);
}

// Legs on a plugin's thread use the operator's lane. For the call to stay in the order of the
// host's stream, that lane follows the stream before them, and the stream follows the lane
// afterwards.
static vp_status hand_over(vp_call *call, bool to_host) {
    const vp_op *op = call->op;
    if (!op->setting.dev || call->host_stream == VP_NO_STREAM)
        return VP_OK;
    site at;
    VP_TRY(
        site_open(&at, op->runtime->heap, op->setting.dev, NULL, call->host_stream, &call->error));
    vp_status status = to_host ? lane_wait(&at.lane, lane_stamp(&op->lane), &call->error)
                               : lane_wait(&op->lane, lane_stamp(&at.lane), &call->error);
    site_close(&at);
    return status;
}

static void note_end(vp_call *call, vp_status status) {
    eager_call *e = (eager_call *)call;
    vp_op *op = call->op;
    if (status == VP_PENDING && !e->was_pending) {
        e->was_pending = true;
        if (hand_over(call, false) != VP_OK)
            call_doom(call, 0, 0, call->args.rows);
    }
    if (status == VP_PENDING || !e->was_pending)
        return;
    pthread_mutex_lock(&op->lock);
    e->status = status;
    e->is_settled = true;
    pthread_cond_broadcast(&op->changed);
    pthread_mutex_unlock(&op->lock);
}

// At the cap nothing else is in flight, so only quarantine can make room.
static void fence_quarantine(waiter *self) {
    const eager_call *e = (eager_call *)((char *)self - offsetof(eager_call, waiter));
    if (e->is_on_host_thread)
        heap_fence_now(e->call.op->runtime->heap, e->call.host_stream);
}

static bool give_up(waiter *self, vp_error *why) {
    (void)self;
    (void)why;
    return true;
}

static void stop_waiting(waiter *self) { (void)self; }

static void start(eager_call *e, vp_op *op, call_kind kind, vp_item *const *outputs,
                  vp_stream stream) {
    static const call_owner owner = {place, note_end, .writes_in_place = true};
    call_init(&e->call, op, kind, &owner);
    e->call.host_stream = stream;
    e->call.waiter = &e->waiter;
    e->waiter = (waiter){fence_quarantine, give_up, stop_waiting};
    e->is_on_host_thread = on_host_thread();
    e->destinations = outputs;
}

static vp_status run_to_end(eager_call *e, vp_error *err) {
    vp_op *op = e->call.op;
    vp_status status = VP_MORE;
    while (status == VP_MORE) {
        e->is_settled = e->was_pending = false;
        status = call_invoke(&e->call);
        if (status != VP_PENDING)
            continue;
        pthread_mutex_lock(&op->lock);
        while (!e->is_settled)
            pthread_cond_wait(&op->changed, &op->lock);
        pthread_mutex_unlock(&op->lock);
        status = e->status;
        vp_status handed = hand_over(&e->call, true);
        status = handed == VP_OK ? status : handed;
    }
    if (status != VP_OK)
        return fail_copy(err, &e->call.error);
    if (e->call.reports.count > 0) // there is nowhere to report a dropped row
        return fail(err, VP_ERR_INPUT, "%s: %s", op->type->name,
                    vp_item_prop(e->call.reports.at[0], "error")->s);
    return VP_OK;
}

// Moves what a flush emits to the end of the run's emissions.
static vp_status flush(vp_call *run, call_kind kind, vp_item *const *outputs, vp_error *err) {
    eager_call e;
    start(&e, run->op, kind, outputs, run->host_stream);
    vp_status status = run_to_end(&e, err);
    if (status == VP_OK && !vec_reserve(&run->emitted, run->emitted.count + e.call.emitted.count))
        status = no_memory(err);
    for (int32_t i = 0; i < e.call.emitted.count && status == VP_OK; i++) {
        run->emitted.at[run->emitted.count++] = e.call.emitted.at[i];
        e.call.emitted.at[i].item = NULL;
    }
    call_dispose(&e.call);
    return status;
}

// Sorts the emissions of VP_OP_EMITS_ANY into a slot for each row and output.
static vp_status arrange(vp_call *call, vp_error *err) {
    int32_t outputs = call->op->type->outputs;
    int32_t count = call->emitted.count;
    int32_t slots = call->args.rows * outputs;
    int32_t rows[VP_MAX_PORTS] = {0};
    for (int32_t i = 0; i < count; i++)
        rows[call->emitted.at[i].port] += call->emitted.at[i].item != NULL;
    for (int32_t port = 0; port < outputs; port++)
        if (rows[port] != call->args.rows)
            return fail(err, VP_ERR_USAGE, "%s gave %d items for %d rows, so it needs a pipeline",
                        call->op->type->name, rows[port], call->args.rows);
    if (!vec_reserve(&call->emitted, (int64_t)count + slots))
        return no_memory(err);
    emission *sorted = call->emitted.at + count;
    for (int32_t i = count - 1; i >= 0; i--) {
        emission e = call->emitted.at[i];
        if (e.item)
            sorted[--rows[e.port] * outputs + e.port] = e;
    }
    memmove(call->emitted.at, sorted, (size_t)slots * sizeof *sorted);
    call->emitted.count = slots;
    return VP_OK;
}

static vp_status copy_out(const vp_call *call, vp_item *to, vp_item *from, vp_error *err) {
    const vp_op *op = call->op;
    site at; // on the operator's device, to which the host's stream belongs
    vp_status status =
        site_open(&at, op->runtime->heap, op->setting.dev, &op->lane, call->host_stream, err);
    if (status == VP_OK)
        status = item_copy(&at, to, from, err);
    site_close(&at);
    if (status != VP_OK)
        fail_prefix(err, "%s", op->type->name);
    return status;
}

// An input that was changed in a copy, to move it or close its gaps, is changed for the host too.
static vp_status write_back(const vp_call *call, vp_item *const *inputs, vp_error *err) {
    const op_type *type = call->op->type;
    for (int32_t i = 0; i < call->inputs.count; i++)
        if (call->inputs.at[i] != inputs[i] && !(inputs[i]->view.flags & VP_VIEW_READ_ONLY) &&
            type->schema.inputs[i % type->inputs]->access == VP_READ_WRITE)
            VP_TRY(copy_out(call, inputs[i], call->inputs.at[i], err));
    return VP_OK;
}

static vp_status deliver(vp_call *call, vp_item **outputs, vp_error *err) {
    int32_t slots = call->args.rows * call->op->type->outputs;
    for (int32_t i = 0; i < slots; i++) {
        vp_item **made = &call->emitted.at[i].item;
        if (!outputs[i]) {
            VP_TRY(item_settle(made, err));
            continue;
        }
        bool is_in_place = (*made)->buffer == outputs[i]->buffer &&
                           layout_start(&(*made)->view) == layout_start(&outputs[i]->view) &&
                           layout_matches(&(*made)->view, &outputs[i]->view) &&
                           layout_is_dense(&(*made)->view) && layout_is_dense(&outputs[i]->view);
        if (!is_in_place)
            VP_TRY(copy_out(call, outputs[i], *made, err));
        VP_TRY(host_dismiss(outputs[i], call->host_stream, err));
        VP_TRY(props_overlay(&outputs[i]->props, (*made)->props, err));
    }
    for (int32_t i = 0; i < slots; i++) {
        if (!outputs[i]) {
            outputs[i] = call->emitted.at[i].item;
            call->emitted.at[i].item = NULL;
        }
    }
    return VP_OK;
}

static vp_status run_epoch(eager_call *e, vp_item *const *inputs, vp_item **outputs,
                           vp_error *err) {
    vp_call *call = &e->call;
    vp_op *op = call->op;
    int32_t count = call->args.rows * op->type->inputs;
    if (call_set_inputs(call, inputs, count) != VP_OK)
        return fail_copy(err, &call->error);
    for (int32_t i = 0; i < count; i++) {
        if (!inputs[i])
            return fail(err, VP_ERR_USAGE, "%s: input '%s' is NULL", op->type->name,
                        op->type->schema.inputs[i % op->type->inputs]->name);
        VP_TRY(host_admit(inputs[i], call->host_stream, err));
    }
    for (int32_t i = 0; i < call->args.rows * op->type->outputs; i++)
        if (outputs[i])
            VP_TRY(host_admit(outputs[i], call->host_stream, err));

    vp_status status = call->args.rows ? run_to_end(e, err) : VP_OK;
    // Also after a failure, so that the next call does not start from this one's state.
    if (op->type->schema.flush && call->args.rows) {
        vp_status flushed = flush(call, CALL_FLUSH, outputs, status == VP_OK ? err : NULL);
        status = status == VP_OK ? flushed : status;
    }
    if (op->type->schema.flush_epoch) {
        vp_status flushed = flush(call, CALL_FLUSH_EPOCH, outputs, status == VP_OK ? err : NULL);
        status = status == VP_OK ? flushed : status;
    }
    VP_TRY(status);
    if (op_has(op, VP_OP_EMITS_ANY))
        VP_TRY(arrange(call, err));
    VP_TRY(write_back(call, inputs, err));
    for (int32_t i = 0; i < count; i++)
        VP_TRY(host_dismiss(inputs[i], call->host_stream, err));
    VP_TRY(op_commit(op, 0, call->host_stream, err));
    return deliver(call, outputs, err);
}

vp_status vp_op_call(vp_op *op, int32_t rows, vp_item *const *inputs, vp_item **outputs,
                     vp_stream stream, vp_error *err) {
    const vp_operator *schema = &op->type->schema;
    VP_TRY(runtime_check(op->runtime, err));
    if (op->type->inputs == 0)
        return fail(err, VP_ERR_USAGE, "%s is a source, so it needs a pipeline", op->type->name);
    if (rows < 0 || rows > VP_MAX_BATCH)
        return fail(err, VP_ERR_USAGE, "a call can have 0 to %d rows, not %d", VP_MAX_BATCH, rows);

    bool takes_turns = !op_has(op, VP_OP_CONCURRENT) || op_flushes(op) || schema->commit;
    if (takes_turns)
        pthread_mutex_lock(&op->turn);
    eager_call e;
    start(&e, op, CALL_RUN, outputs, stream);
    e.call.args.rows = rows;
    vp_status status = run_epoch(&e, inputs, outputs, err);
    call_dispose(&e.call);
    if (takes_turns)
        pthread_mutex_unlock(&op->turn);
    heap_chores(op->runtime->heap, stream, op->setting.dev);
    return process_conclude(status, err);
}
