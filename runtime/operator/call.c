#include "call.h"

#include "fail.h"
#include "guard.h"

#include <inttypes.h>

void call_init(vp_call *call, vp_op *op, call_kind kind, const call_owner *owner) {
    call->args = op->args;
    call->op = op;
    call->kind = kind;
    call->owner = owner;
    call->host_stream = VP_NO_STREAM;
    call->waiter = NULL;
    vec_init(&call->inputs);
    vec_init(&call->emitted);
    vec_init(&call->reports);
    vec_init(&call->held);
    call->before = call->after = call->held_inputs = call->sound_emissions = 0;
    call->is_dropped = NULL;
    call->rows_sent = 0;
    call->is_mid_segment = false;
    call->has_begun = call->is_guarded = call->is_parked = call->is_doomed = false;
    call->guard = NULL;
    call->recording = NULL;
    call->began_at = 0;
}

static void let_go(vp_call *call, int32_t keep) {
    while (call->held.count > keep) {
        const held *h = &call->held.at[--call->held.count];
        if (!h->is_owned)
            continue;
        if (h->item->maker == call)
            h->item->maker = NULL;
        item_release(h->item);
    }
}

static void drop_emissions(vp_call *call, int32_t keep) {
    while (call->emitted.count > keep)
        item_release(call->emitted.at[--call->emitted.count].item);
}

vp_status call_set_inputs(vp_call *call, vp_item *const *inputs, int32_t count) {
    if (!vec_reserve(&call->inputs, count))
        return fail(&call->error, VP_ERR_MEMORY, "%s: out of memory", call->op->type->name);
    for (call->inputs.count = 0; call->inputs.count < count; call->inputs.count++)
        call->inputs.at[call->inputs.count] = inputs[call->inputs.count];
    return VP_OK;
}

void call_release_held(vp_call *call) { let_go(call, 0); }

void call_dispose(vp_call *call) {
    let_go(call, 0);
    drop_emissions(call, 0);
    while (call->reports.count > 0)
        item_release(call->reports.at[--call->reports.count]);
    free(call->is_dropped);
    vec_free(&call->inputs);
    vec_free(&call->emitted);
    vec_free(&call->reports);
    vec_free(&call->held);
}

vp_status call_hold(vp_call *call, vp_item *item, uint32_t access, bool is_owned) {
    // On the CPU nothing is recorded afterwards, so only references need remembering.
    if ((is_owned || call->op->setting.dev) &&
        !vec_push(&call->held, (held){item, access, is_owned})) {
        if (is_owned)
            item_release(item);
        return no_memory(&call->error);
    }
    if (!access)
        return VP_OK;
    // Only inputs and outputs on the device are sure not to be touched behind the chain's back.
    if (is_owned || item->view.device == VP_CPU)
        VP_TRY(call_catch_up(call));
    return item_begin(&call->site, item, access, &call->error);
}

props *call_row_props(const vp_call *call, int32_t row) {
    if (row < 0)
        return NULL;
    const vp_item *first = call_input(call, 0, row);
    return first ? first->props : NULL;
}

void call_blame(vp_call *call, int32_t row, int32_t count) {
    text which = {0};
    if (count > 0) {
        text about = props_describe(call_row_props(call, row));
        int64_t first = call->args.position + row;
        text_add(&which, count > 1 ? " (items %" PRId64 : " (item %" PRId64, first);
        if (count > 1)
            text_add(&which, " to %" PRId64, first + count - 1);
        text_add(&which, "%s%s)", !about.length ? "" : count > 1 ? ", from " : ": ", about.chars);
    }
    fail_set(&call->error, call->error.code, "%s: %s%s", call->op->type->name, call->error.message,
             which.chars);
    op_scrub(call->op, call->error.message);
}

text port_describe(const vp_port *port) {
    text out = {0};
    if (port->kinds & VP_PICTURE)
        text_add(&out, "a picture");
    if (port->kinds & VP_BYTES)
        text_add(&out, "%sbytes", out.length ? " or " : "");
    if (port->kinds & VP_TENSOR)
        text_add(&out, "%sa tensor%s%s", out.length ? " or " : "", port->dtype ? " of " : "",
                 port->dtype ? vp_dtype_name(port->dtype) : "");
    return out;
}

vp_status port_accepts(const vp_port *port, const char *noun, const vp_view *view, vp_error *err) {
    if ((port->kinds & view->kind) &&
        (view->kind != VP_TENSOR || !port->dtype || port->dtype == view->dtype))
        return VP_OK;
    return fail(err, VP_ERR_USAGE, "%s '%s' must be %s, not %s", noun, port->name,
                port_describe(port).chars, layout_describe(view).chars);
}

// Puts an input where and how its port wants it.
static vp_status prepare_input(vp_call *call, const vp_port *port, vp_item **slot) {
    vp_item *item = *slot;
    VP_TRY(port_accepts(port, "input", &item->view, &call->error));
    if (port->flags & VP_PORT_NO_DATA)
        return VP_OK;
    device *dev = port->flags & VP_PORT_HOST ? NULL : call->site.dev;
    bool has_gaps = item->view.kind != VP_PICTURE && !(port->flags & VP_PORT_STRIDED) &&
                    !layout_is_dense(&item->view);
    bool is_spoken_for = port->access == VP_READ_WRITE &&
                         (call->owner->writes_in_place ? item->view.flags & VP_VIEW_READ_ONLY
                                                       : !item_is_exclusive(item));
    if (item_device(item) == dev && !has_gaps && !is_spoken_for)
        return call_hold(call, item, port->access, false);
    vp_item *copy;
    VP_TRY(call_catch_up(call));
    VP_TRY(item_clone(&call->site, item, dev, &copy, &call->error));
    VP_TRY(call_hold(call, copy, port->access, true));
    *slot = copy;
    return VP_OK;
}

static vp_status prepare(vp_call *call) {
    const op_type *type = call->op->type;
    for (int32_t i = 0, port = 0; i < call->inputs.count; i++) {
        VP_TRY(prepare_input(call, type->schema.inputs[port], &call->inputs.at[i]));
        port = port + 1 < type->inputs ? port + 1 : 0;
    }
    call->held_inputs = call->held.count;
    if (op_has(call->op, VP_OP_EMITS_ANY))
        return VP_OK;
    int32_t slots = call->args.rows * op_slots(call->op);
    if (!vec_reserve(&call->emitted, slots))
        return no_memory(&call->error);
    while (call->emitted.count < slots)
        call->emitted.at[call->emitted.count++] = (emission){NULL, 0, EMIT_ITEM};
    return VP_OK;
}

// If this fails the leg must still be ended.
static vp_status begin_leg(vp_call *call, vp_stream host_stream, waiter *w) {
    vp_op *op = call->op;
    call->error.code = VP_OK;
    call->site = (site){.heap = op->runtime->heap, .host_stream = VP_NO_STREAM};
    call->is_in_plugin = process_enter_plugin();
    if (!call->is_in_plugin)
        return fail(&call->error, VP_ERR_CANCELLED, "the process is exiting");
    VP_TRY(site_open(&call->site, op->runtime->heap, op->setting.dev,
                     call->kind == CALL_SCOPE ? NULL : &op->lane, host_stream, &call->error));
    call->site.waiter = w;
    if (call->site.dev && call->kind != CALL_CREATE)
        lane_blame(&call->site.lane, op->suspect);

    if (!call->has_begun) {
        call->has_begun = true;
        VP_TRY(prepare(call));
    } else {
        for (int32_t i = 0; i < call->held.count; i++) {
            const held *h = &call->held.at[i];
            if (h->access)
                VP_TRY(item_begin(&call->site, h->item, h->access, &call->error));
        }
    }
    if (guard_is_on) {
        VP_TRY(guard_begin(call));
        call->is_guarded = true;
    }
    if (op_is_observed(op))
        observe_begin(call);
    return VP_OK;
}

// Whatever a leg queued reaches to one point, which every item that it held now carries.
static void record_accesses(vp_call *call) {
    point end = {NULL, 0};
    for (int32_t i = 0; i < call->held.count; i++) {
        const held *h = &call->held.at[i];
        if (!h->access || !item_is_tracked(h->item))
            continue;
        if (!end.queue)
            end = lane_stamp(&call->site.lane);
        order_end(item_order(h->item), end, h->access);
    }
}

// Turns what a plugin returned into a status that the rules allow.
static vp_status judge(vp_call *call, vp_status status) {
    bool is_streaming = call->kind == CALL_RUN || call_is_flush(call);
    vp_error *err = &call->error;
    if (status < VP_OK && err->code == VP_OK)
        return fail(err, status,
                    status == VP_ERR_CANCELLED ? "cancelled" : "failed, and did not say why");
    if (status < VP_OK)
        return err->code = status;
    if (status > VP_PENDING || (status != VP_OK && !is_streaming) ||
        (status == VP_MORE && !op_has(call->op, VP_OP_EMITS_ANY)))
        return fail(err, VP_ERR_PLUGIN, "returned the status %d, which it may not here", status);
    if (status != VP_OK || call->kind != CALL_RUN || op_has(call->op, VP_OP_EMITS_ANY))
        return status;
    int32_t outputs = call->op->type->outputs;
    int32_t count = call->is_doomed ? call->sound_emissions : call->emitted.count;
    for (int32_t i = 0; i < count && outputs; i++)
        if (!call->emitted.at[i].item && call->emitted.at[i].kind == EMIT_ITEM)
            return fail(err, VP_ERR_PLUGIN, "emitted nothing at output '%s' for row %d",
                        call->op->type->schema.outputs[i % outputs]->name, i / outputs);
    return VP_OK;
}

// An error of the runtime's cannot end a pending call, as the plugin is going to resume it.
static vp_status overrule(vp_call *call, vp_status status, vp_status error) {
    if (status != VP_PENDING || error >= VP_OK)
        return error;
    call_doom(call, 0, 0, 0);
    return status;
}

static vp_status leave_device(vp_call *call, vp_status status) {
    if (!call->recording || !call->is_mid_chain || status != VP_OK || call->is_doomed ||
        !recording_absorb(call->recording, call)) {
        vp_error cause;
        recording *r = call->recording;
        if (r && recording_issue(r, &call->site.lane, &cause) != VP_OK && status >= VP_OK)
            status = overrule(call, status, fail_copy(&call->error, &cause));
        record_accesses(call);
    }
    call->recording = NULL;
    if (guard_is_on)
        device_leave_alone(call->site.dev, call->site.lane.stream);
    site_close(&call->site);
    return status;
}

static vp_status end_leg(vp_call *call, vp_status status) {
    if (call->began_at)
        observe_end(call, status);
    if (call->is_guarded) {
        call->is_guarded = false;
        status = overrule(call, status, guard_end(call, status));
    }
    status = judge(call, status);
    if (call->site.dev)
        status = leave_device(call, status);
    if (status != VP_PENDING) {
        if (call->is_doomed) {
            drop_emissions(call, status < VP_OK ? 0 : call->sound_emissions);
            status = fail_copy(&call->error, &call->doom);
        } else if (status < VP_OK) {
            drop_emissions(call, 0);
            if (call->kind != CALL_SCOPE)
                call_blame(call, 0, call->args.rows);
        }
        for (int32_t i = 0; i < call->emitted.count; i++)
            if (call->emitted.at[i].item)
                call->emitted.at[i].item->maker = NULL;
        // Converted inputs stay until the call is disposed of, for the owner to write back.
        let_go(call, call->held_inputs);
        if (op_has(call->op, VP_OP_EMITS_ANY) && call_place_holes(call, status == VP_OK) != VP_OK) {
            drop_emissions(call, 0);
            status = VP_ERR_MEMORY;
            call_blame(call, 0, call->args.rows);
        }
    }
    if (call->is_in_plugin)
        process_leave_plugin();
    return status;
}

void call_doom(vp_call *call, int32_t sound_emissions, int32_t row, int32_t count) {
    if (call->is_doomed && call->sound_emissions <= sound_emissions)
        return;
    call_blame(call, row, count);
    call->doom = call->error;
    call->is_doomed = true;
    call->sound_emissions = sound_emissions;
}

static void report(vp_call *call, vp_status status) {
    vp_op *op = call->op;
    call->owner->report(call, status);
    if (status != VP_PENDING)
        return;
    pthread_mutex_lock(&op->lock);
    call->is_parked = true;
    pthread_cond_broadcast(&op->changed);
    pthread_mutex_unlock(&op->lock);
}

static vp_status dispatch(vp_call *call) {
    vp_op *op = call->op;
    const vp_operator *schema = &op->type->schema;
    vp_status status = VP_OK;
    switch (call->kind) {
    case CALL_CREATE:
        status = schema->create(call, &call->args, &op->args.state);
        op->is_created = status == VP_OK;
        break;
    case CALL_RUN:
        status = schema->run(call, &call->args);
        break;
    case CALL_FLUSH:
        return schema->flush(call, &call->args);
    case CALL_FLUSH_EPOCH:
        return schema->flush_epoch(call, &call->args);
    case CALL_COMMIT:
        return schema->commit(call, &call->args);
    default:
        schema->destroy(call, &call->args);
        return VP_OK;
    }
    // C++ constructs a function's statics on its first call, and they must outlast our exit hook.
    atomic_bool *has_run = &op->type->has_run[call->kind];
    if (!*has_run) {
        *has_run = true;
        process_hook_exit();
    }
    return status;
}

vp_status call_invoke(vp_call *call) {
    vp_status status = begin_leg(call, call->host_stream, call->waiter);
    if (status == VP_OK) {
        status = dispatch(call);
    } else if (call->kind == CALL_DESTROY && call->is_in_plugin) {
        // Its threads must be stopped and its state freed, even on a device that has failed.
        binding bound;
        device_bind(call->op->setting.dev, &bound, NULL);
        dispatch(call);
        device_unbind(&bound);
    }
    status = end_leg(call, status);
    if (call->owner)
        report(call, status);
    return status;
}

vp_status call_open(vp_op *op, vp_call **scope, vp_error *err) {
    vp_call *call = malloc(sizeof *call);
    if (!call)
        return no_memory(err);
    call_init(call, op, CALL_SCOPE, NULL);
    vp_status status = begin_leg(call, VP_NO_STREAM, op->setting.waiter);
    // The scope may be for an input whose launches the chain is still holding back.
    if (status == VP_OK && op->recording)
        status = recording_issue(op->recording, &op->lane, &call->error);
    if (status != VP_OK)
        return call_finish(call, status, err);
    *scope = call;
    return VP_OK;
}

vp_status call_resume(vp_call *call) {
    vp_op *op = call->op;
    pthread_mutex_lock(&op->lock);
    while (!call->is_parked)
        pthread_cond_wait(&op->changed, &op->lock);
    call->is_parked = false;
    pthread_mutex_unlock(&op->lock);
    vp_status status = begin_leg(call, VP_NO_STREAM, op->setting.waiter);
    if (status != VP_OK)
        call_doom(call, 0, 0, call->args.rows);
    return status;
}

vp_status call_finish(vp_call *call, vp_status status, vp_error *err) {
    status = end_leg(call, status);
    if (status < VP_OK)
        fail_copy(err, &call->error);
    if (call->kind == CALL_SCOPE) {
        call_dispose(call);
        free(call);
    } else {
        report(call, status);
    }
    return status;
}
