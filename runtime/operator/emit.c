// What leaves a call: outputs, segment ends, dropped rows and their reports.
#include "call.h"
#include "fail.h"

#include <string.h>

static bool emits_any(const vp_call *call) { return op_has(call->op, VP_OP_EMITS_ANY); }

static vp_status check_row(vp_call *call, int32_t row) {
    if (call->kind != CALL_RUN && (!call_is_flush(call) || !emits_any(call)))
        return misuse(call, "only `run` can emit or drop, and a flush with VP_OP_EMITS_ANY");
    if (row >= call->args.rows || row < (emits_any(call) ? VP_NO_ROW : 0))
        return misuse(call, "named row %d in a call of %d rows", row, call->args.rows);
    return VP_OK;
}

static vp_status check_place(vp_call *call, int32_t port, int32_t row) {
    VP_TRY(check_row(call, row));
    int32_t outputs = call->op->type->outputs;
    if (port < 0 || port >= outputs)
        return misuse(call, "named output %d, but has %d", port, outputs);
    if (!emits_any(call) && call->emitted.at[row * outputs + port].item)
        return misuse(call, "emitted twice for one row and output, which needs VP_OP_EMITS_ANY");
    return VP_OK;
}

// Takes over `item`, whose properties go on top of the row's.
static vp_status send(vp_call *call, int32_t port, int32_t row, vp_item *item,
                      const vp_view **out) {
    const op_type *type = call->op->type;
    props *own = item->props;
    item->props = props_share(call_row_props(call, row));
    item->maker = call;
    vp_status status = own ? props_overlay(&item->props, own, &call->error) : VP_OK;
    props_release(own);
    if (status == VP_OK &&
        port_accepts(type->schema.outputs[port], "output", &item->view, &call->error) != VP_OK)
        status = VP_ERR_PLUGIN;
    if (status == VP_OK && !emits_any(call))
        call->emitted.at[row * type->outputs + port].item = item;
    else if (status == VP_OK && !vec_push(&call->emitted, (emission){item, port, EMIT_ITEM, row}))
        status = no_memory(&call->error);
    if (status != VP_OK) {
        item_release(item);
        return status;
    }
    if (out)
        *out = &item->view;
    return VP_OK;
}

vp_status call_output(vp_call *call, int32_t port, int32_t row, const vp_view *like,
                      const vp_view **out) {
    VP_TRY(check_place(call, port, row));
    bool on_host = call->op->type->schema.outputs[port]->flags & VP_PORT_HOST;
    origin from = !call->site.dev ? PAGEABLE : on_host ? PINNED : ON_DEVICE;
    vp_item *item = NULL;
    VP_TRY(call->owner->place(call, port, row, like, from, &item));
    if (!item)
        VP_TRY(item_alloc(&call->site, like, from, &item, &call->error));
    VP_TRY(send(call, port, row, item, out));
    return call_hold(call, item, VP_WRITE, false);
}

vp_status call_emit(vp_call *call, int32_t port, int32_t row, vp_item *item, const vp_view **out) {
    VP_TRY(check_place(call, port, row));
    if (!item)
        return misuse(call, "emitted NULL");
    vp_item *alias;
    VP_TRY(item_alias(item, &alias, &call->error));
    return send(call, port, row, alias, out);
}

vp_status call_end_segment(vp_call *call) {
    if (!op_has(call->op, VP_OP_SEGMENTS))
        return misuse(call, "ended a segment, which needs VP_OP_SEGMENTS");
    VP_TRY(check_row(call, VP_NO_ROW));
    if (!vec_push(&call->emitted, (emission){NULL, 0, EMIT_SEGMENT_END}))
        return no_memory(&call->error);
    return VP_OK;
}

// Keeps the call's message for the host, with the properties of what it is about.
static vp_status add_report(vp_call *call, int32_t row, const vp_value *about) {
    op_scrub(call->op, call->error.message);
    vp_value name = vp_string("operator", call->op->type->name);
    vp_value message = vp_string("error", call->error.message);
    vp_view nothing = vp_bytes_view(0);
    vp_error *err = &call->error;
    vp_item *item;
    VP_TRY(item_wrap(call->site.heap, &nothing, PLUGINS, NULL, NULL, NULL, &item, err));
    if (!vec_push(&call->reports, item)) {
        item_release(item);
        return no_memory(err);
    }
    item->props = props_share(call_row_props(call, row));
    if (about)
        VP_TRY(props_set(&item->props, about, err));
    VP_TRY(props_set(&item->props, &name, err));
    return props_set(&item->props, &message, err);
}

// Leaves a hole, so that other branches drop the row too.
static vp_status drop(vp_call *call, int32_t row) {
    int32_t slots = op_slots(call->op);
    for (int32_t i = 0; i < slots && !emits_any(call); i++)
        call->emitted.at[row * slots + i].kind = EMIT_HOLE;
    if (!emits_any(call) || row == VP_NO_ROW)
        return VP_OK;
    if (!call->is_dropped && !(call->is_dropped = calloc((size_t)call->args.rows, sizeof(bool))))
        return no_memory(&call->error);
    call->is_dropped[row] = true;
    return VP_OK;
}

// Adds up to `most` holes, for the dropped rows before `end` that nothing has been sent for.
static void add_holes(vp_call *call, int32_t end, int32_t most) {
    for (int32_t row = call->rows_sent; call->is_dropped && row < end && most > 0; row++) {
        if (call->is_dropped[row]) {
            call->emitted.at[call->emitted.count++] = (emission){NULL, 0, EMIT_HOLE};
            call->rows_sent = row + 1;
            most--;
        }
    }
}

vp_status call_place_holes(vp_call *call, bool is_last) {
    int32_t rows = call->args.rows;
    int32_t count = call->emitted.count;
    int32_t room = call->is_dropped ? rows - call->rows_sent : 0;
    if (!vec_reserve(&call->emitted, (int64_t)count + room))
        return no_memory(&call->error);
    const emission *old =
        memmove(call->emitted.at + room, call->emitted.at, (size_t)count * sizeof *old);
    call->emitted.count = 0;
    for (int32_t i = 0; i < count; i++) {
        emission e = old[i];
        if (e.item && e.row != VP_NO_ROW && call->is_dropped && call->is_dropped[e.row]) {
            item_release(e.item);
            continue;
        }
        if (e.item) {
            add_holes(call, e.row, rows);
            call->rows_sent = MAX(call->rows_sent, e.row + 1);
        } else if (e.kind == EMIT_SEGMENT_END && !call->is_mid_segment) {
            // Where each row is a segment, an empty one is the dropped row's.
            add_holes(call, rows, 1);
        }
        call->is_mid_segment = e.item;
        call->emitted.at[call->emitted.count++] = e;
    }
    if (is_last)
        add_holes(call, rows, rows);
    return VP_OK;
}

// How many emissions come before the first of `row` or a later one.
static int32_t emitted_before(const vp_call *call, int32_t row) {
    if (!emits_any(call))
        return row * op_slots(call->op);
    int32_t count = 0;
    while (count < call->emitted.count &&
           (row == VP_NO_ROW || !call->emitted.at[count].item || call->emitted.at[count].row < row))
        count++;
    return count;
}

static void give_up_on(vp_call *call, int32_t row, const vp_value *about, bool may_go_on) {
    if (check_row(call, row) != VP_OK ||
        (may_go_on && (add_report(call, row, about) != VP_OK || drop(call, row) != VP_OK)))
        call_doom(call, 0, 0, call->args.rows);
    else if (!may_go_on)
        call_doom(call, emitted_before(call, row), row, row != VP_NO_ROW);
    call->error.code = VP_OK;
}

void call_reject(vp_call *call, int32_t row, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fail_set_v(&call->error, VP_ERR_INPUT, format, args);
    va_end(args);
    const op_setting *setting = &call->op->setting;
    if (setting->may_drop && setting->writer)
        fail_set(&call->error, VP_ERR_INPUT,
                 "%s; the item cannot be dropped, since %s has written it already, so put that "
                 "writer later",
                 call->error.message, setting->writer);
    give_up_on(call, row, NULL, setting->may_drop && !setting->writer);
}

void call_skip(vp_call *call, int32_t row, const vp_value *about, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fail_set_v(&call->error, VP_ERR_INPUT, format, args);
    va_end(args);
    if (emits_any(call)) {
        give_up_on(call, row, about, true);
        return;
    }
    (void)misuse(
        call, "`skip` needs VP_OP_EMITS_ANY; use `reject`, and the host chooses whether to go on");
    call_doom(call, 0, 0, call->args.rows);
}
