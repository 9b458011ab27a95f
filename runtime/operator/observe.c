// Showing each leg of a call in the trace, in Nsight and in the operator's figures.
#include "call.h"

#include <inttypes.h>
#include <vp_abi/inspect.h>

vp_status vp_trace_start(const char *path, vp_error *err) { return trace_open(path, err); }

vp_status vp_trace_stop(vp_error *err) {
    timing_settle();
    return trace_close(err);
}

void observe_begin(vp_call *call) {
    if (call->op->is_profiled)
        profiler_push(call->op->type->name);
    bool is_timed = call->site.dev && (trace_is_on || call->op->setting.is_measured);
    call->timing = is_timed ? timing_begin(call->site.dev, call->site.lane.stream) : NULL;
    call->began_at = now_ns();
}

// Buffers go by the address of their order, as in waits and copies.
static void list_buffer(text *out, const vp_item *item, int32_t *count) {
    if (item && ++*count <= 8)
        text_add(out, "%s\"%p\"", *count > 1 ? "," : "", (void *)item_order(item));
}

static void trace_leg(const vp_call *call, int64_t now) {
    static const char *const kinds[] = {
        [CALL_CREATE] = "create", [CALL_RUN] = "run",
        [CALL_FLUSH] = "flush",   [CALL_FLUSH_EPOCH] = "flush_epoch",
        [CALL_COMMIT] = "commit", [CALL_DESTROY] = "destroy",
        [CALL_SCOPE] = "scope"};
    text details = {0};
    int32_t count = 0;
    text_add(&details, "\"callback\":\"%s\",\"rows\":%d,\"position\":%" PRId64 ",\"reads\":[",
             kinds[call->kind], call->args.rows, call->args.position);
    for (int32_t i = 0; i < call->inputs.count; i++)
        list_buffer(&details, call->inputs.at[i], &count);
    text_add(&details, "],\"emits\":[");
    count = 0;
    for (int32_t i = 0; i < call->emitted.count; i++)
        list_buffer(&details, call->emitted.at[i].item, &count);
    text_add(&details, "]");
    trace_span(this_thread_track(), "call", call->op->type->name, call->began_at, now,
               details.chars);
}

void observe_end(vp_call *call, vp_status status) {
    vp_op *op = call->op;
    int64_t now = now_ns();
    timing_end(call->timing, call->site.lane.stream, "call", op->type->name,
               op->setting.is_measured ? &op->figures.device_ns : NULL);
    if (op->is_profiled)
        profiler_pop();
    if (trace_is_on)
        trace_leg(call, now);
    op->figures.calls++;
    op->figures.host_ns += now - call->began_at;
    for (int32_t i = 0; i < call->emitted.count && (status == VP_OK || status == VP_MORE); i++) {
        const vp_item *item = call->emitted.at[i].item;
        op->figures.items += item != NULL;
        op->figures.bytes += item ? layout_bytes(&item->view) : 0;
    }
    call->began_at = 0;
}
