// Noticing a write to an input or outside an output, an output left unwritten, and work that is
// not on the lent stream.
#include "guard_private.h"

#include "fail.h"

#include <inttypes.h>
#include <string.h>

enum { ZONE = 512, STALLED_CALLS = 4, STRAGGLER_MS = 200, WORD = sizeof(uint64_t) };

static uint64_t mix(uint64_t sum, uint64_t word) {
    sum = (sum ^ word) * 0x9E3779B97F4A7C15U;
    return sum ^ sum >> 29;
}

static uint64_t mix_bytes(uint64_t sum, const char *data, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += WORD) {
        uint64_t word = 0;
        memcpy(&word, data + at, bytes - at < WORD ? (size_t)(bytes - at) : WORD);
        sum = mix(sum, word);
    }
    return sum;
}

// The item, or a dense copy that the caller releases through `*copy`, ready for the host to read.
static vp_status on_host(vp_call *call, vp_item *item, const vp_view **view, vp_item **copy) {
    *copy = NULL;
    if (item_device(item) || (item->view.kind != VP_PICTURE && !layout_is_dense(&item->view))) {
        VP_TRY(item_clone(&call->site, item, NULL, copy, &call->error));
        item = *copy;
    }
    *view = &item->view;
    return item_begin(&call->site, item, VP_READ, &call->error);
}

// ---- Inputs

static const vp_port *port_of_input(const vp_call *call, int32_t index) {
    return call->op->type->schema.inputs[index % call->op->type->inputs];
}

static uint64_t sum_of(const vp_view *view) {
    if (view->kind != VP_PICTURE)
        return mix_bytes(1, view->data, layout_bytes(view));
    uint64_t sum = 1;
    for (int32_t plane = 0; plane < vp_plane_count(view->format); plane++)
        for (int32_t y = 0; y < vp_plane_height(view, plane); y++)
            sum = mix_bytes(sum, (const char *)view->planes[plane] + y * view->pitches[plane],
                            vp_plane_row_bytes(view, plane));
    return sum;
}

// 0 for an input that may change, or whose data is not there to be read.
static vp_status sum_input(vp_call *call, int32_t index, uint64_t *sum) {
    const vp_port *port = port_of_input(call, index);
    *sum = 0;
    if (!call->inputs.at[index] || port->access != VP_READ || (port->flags & VP_PORT_NO_DATA))
        return VP_OK;
    const vp_view *view;
    vp_item *copy;
    vp_status status = on_host(call, call->inputs.at[index], &view, &copy);
    if (status == VP_OK)
        *sum = sum_of(view);
    item_release(copy);
    return status;
}

vp_status memory_note_inputs(vp_call *call) {
    call_guard *g = call->guard;
    if (!vec_reserve(&g->input_sums, call->inputs.count))
        return no_memory(&call->error);
    for (int32_t i = 0; i < call->inputs.count; i++)
        VP_TRY(sum_input(call, i, &g->input_sums.at[g->input_sums.count++]));
    return VP_OK;
}

vp_status memory_check_inputs(vp_call *call) {
    call_guard *g = call->guard;
    for (int32_t i = 0; i < g->input_sums.count; i++) {
        uint64_t sum;
        VP_TRY(sum_input(call, i, &sum));
        if (sum == g->input_sums.at[i])
            continue;
        guard_report(g->owner, g, "inputs",
                     "wrote to its input '%s'; to work in place, give the port VP_READ_WRITE",
                     port_of_input(call, i)->name);
        break;
    }
    return VP_OK;
}

// ---- Fresh memory

static bool is_float(uint32_t dtype) {
    return dtype == VP_F16 || dtype == VP_BF16 || dtype == VP_F32 || dtype == VP_F64;
}

// What `bytes` bytes hold until they are written. Floats get a NaN that no arithmetic makes; other
// types, and the zones, noise that no real data follows for a whole word. The noise differs from
// one operator to the next, so that copying an input's zone into an output's still shows.
static void write_pattern(const op_guard *who, uint32_t dtype, char *to, int64_t bytes) {
    const char *name = who->op->type->name;
    const uint64_t salt = mix_bytes(1, name, (int64_t)strlen(name));
    for (int64_t at = 0; at < bytes; at += WORD) {
        const uint64_t noise = mix(mix(salt, (uint64_t)at), 0);
        const uint64_t word = who->other_fill ? ~noise : noise;
        memcpy(to + at, &word, bytes - at < WORD ? (size_t)(bytes - at) : WORD);
    }
    const uint16_t nan = who->other_fill ? 0xFFFA : 0x7FF5; // in every width, when repeated
    for (int64_t at = ZONE; is_float(dtype) && at < bytes - ZONE; at += sizeof nan)
        memcpy(to + at, &nan, sizeof nan);
}

// The pattern must be in place before the plugin gets the memory, or it could land on top of work
// on another stream. The lent stream may be stalled, so the copy goes by one of vp's own.
static vp_status fill(vp_call *call, const watch *w) {
    vp_item *staged = w->whole;
    const int64_t bytes = w->whole->view.shape[0];
    if (item_device(w->whole))
        VP_TRY(item_alloc(&call->site, &w->whole->view, PINNED, &staged, &call->error));
    vp_status status = item_begin(&call->site, staged, VP_WRITE, &call->error);
    if (status == VP_OK)
        write_pattern(call->op->guard, w->dtype, staged->view.data, bytes);
    if (staged == w->whole)
        return status;

    const site elsewhere = {.heap = call->site.heap, .host_stream = VP_NO_STREAM};
    if (status == VP_OK)
        status = item_copy(&elsewhere, w->whole, staged, &call->error);
    item_release(staged);
    VP_TRY(status);
    return order_sync(item_order(w->whole), VP_READ, &call->error);
}

// Holds the lent stream back, and queues a copy of the output behind the delay. The plugin's own
// work comes after that copy, so whatever the copy shows was written on another stream.
static vp_status stall(vp_call *call, watch *w) {
    call_guard *g = call->guard;
    if (g->has_stalled || g->owner->stall_ms <= 0 || g->owner->stalls++ >= STALLED_CALLS)
        return VP_OK;
    g->has_stalled = true;
    device *dev = call->site.dev;
    vp_item *early;
    VP_TRY(item_alloc(&call->site, &w->whole->view, PINNED, &early, &call->error));
    VP_TRY(call_hold(call, early, 0, true));
    VP_TRY(stream_sync(dev, call->site.lane.stream, &call->error));
    VP_TRY(stream_delay(dev, call->site.lane.stream, g->owner->stall_ms, &call->error));
    VP_TRY(item_copy(&call->site, early, w->whole, &call->error));
    w->early = early;
    return VP_OK;
}

vp_status memory_alloc(vp_call *call, const vp_view *like, origin from, int32_t port,
                       vp_item **out) {
    call_guard *g = call->guard;
    vp_view view;
    VP_TRY(layout_read(&view, like, &call->error));
    const int64_t bytes = layout_pack(&view);
    const vp_view with_zones = vp_bytes_view(ZONE + bytes + ZONE);
    watch w = {.port = port, .dtype = view.kind == VP_PICTURE ? 0 : view.dtype};
    VP_TRY(item_alloc(&call->site, &with_zones, from, &w.whole, &call->error));
    VP_TRY(call_hold(call, w.whole, 0, true));
    VP_TRY(fill(call, &w));
    VP_TRY(call_hold(call, w.whole, VP_WRITE, false));
    if (port >= 0 && bytes > 0 && from == ON_DEVICE)
        VP_TRY(stall(call, &w));
    if (!vec_push(&g->watches, w))
        return no_memory(&call->error);

    layout_place(&view, (char *)w.whole->view.data + ZONE);
    view.device = w.whole->view.device;
    view.flags &= ~VP_VIEW_READ_ONLY;
    VP_TRY(item_make(buffer_retain(w.whole->buffer), &view, out, &call->error));
    (*out)->maker = call;
    return call_hold(call, *out, 0, true);
}

// ---- What became of it

typedef enum fault { NO_FAULT, OTHER_STREAM, OVERRUN, UNDERRUN, UNWRITTEN } fault;

typedef struct reading {
    fault found;
    int64_t element; // the first that is unwritten
    uint64_t sum;    // of all the memory, if there is one
} reading;

static reading compare(const watch *w, const char *now, const char *pattern, bool is_due) {
    const int64_t end = w->whole->view.shape[0] - ZONE;
    if (w->early && memcmp(w->early->view.data, pattern, (size_t)(end + ZONE)) != 0)
        return (reading){OTHER_STREAM};
    if (memcmp(now + end, pattern + end, ZONE) != 0)
        return (reading){OVERRUN};
    if (memcmp(now, pattern, ZONE) != 0)
        return (reading){UNDERRUN};
    const int64_t each = MAX(vp_dtype_bytes(w->dtype), 1);
    const int64_t step = is_float(w->dtype) ? each : WORD;
    for (int64_t at = ZONE; is_due && at + step <= end; at += step)
        if (now[at] == pattern[at] && memcmp(now + at, pattern + at, (size_t)step) == 0)
            return (reading){UNWRITTEN, (at - ZONE) / each, mix_bytes(1, now, end)};
    return (reading){NO_FAULT};
}

static vp_status read_watch(vp_call *call, const watch *w, bool is_due, reading *out) {
    const int64_t bytes = w->whole->view.shape[0];
    if (w->early)
        VP_TRY(item_begin(&call->site, w->early, VP_READ, &call->error));
    char *pattern = calloc(1, (size_t)bytes);
    if (!pattern)
        return no_memory(&call->error);
    write_pattern(call->op->guard, w->dtype, pattern, bytes);

    const vp_view *now;
    vp_item *copy;
    vp_status status = on_host(call, w->whole, &now, &copy);
    if (status == VP_OK)
        *out = compare(w, now->data, pattern, is_due);
    item_release(copy);
    free(pattern);
    return status;
}

static void report_fault(vp_call *call, const watch *w, reading seen) {
    call_guard *g = call->guard;
    text what = {0};
    if (w->port >= 0)
        text_add(&what, "its output '%s'", call->op->type->schema.outputs[w->port]->name);
    else
        text_add(&what, "an item from vp->alloc");

    if (seen.found == OTHER_STREAM)
        guard_report(g->owner, g, "stream",
                     "wrote %s on a stream other than the one that it was lent; use vp->stream",
                     what.chars);
    else if (seen.found == UNWRITTEN)
        guard_report(g->owner, g, "written", "left %s %" PRId64 " of %s unwritten",
                     w->dtype ? "element" : "byte", seen.element, what.chars);
    else
        guard_report(g->owner, g, "bounds", "wrote %s of %s",
                     seen.found == OVERRUN ? "past the end" : "before the start", what.chars);
}

static vp_status check_watch(vp_call *call, const watch *w, bool is_due) {
    reading seen = {NO_FAULT};
    VP_TRY(read_watch(call, w, is_due, &seen));
    if (seen.found == UNWRITTEN && item_device(w->whole)) {
        // The lent stream is idle, so if the memory still changes, the work is on another.
        reading later = seen;
        sleep_ns(STRAGGLER_MS * MILLISECOND);
        VP_TRY(read_watch(call, w, is_due, &later));
        if (later.sum != seen.sum)
            seen.found = OTHER_STREAM;
    }
    if (seen.found != NO_FAULT)
        report_fault(call, w, seen);
    return VP_OK;
}

vp_status memory_check_watches(vp_call *call, bool outputs_are_due) {
    call_guard *g = call->guard;
    for (int32_t i = 0; i < g->watches.count && g->finding.code == VP_OK; i++) {
        const watch *w = &g->watches.at[i];
        VP_TRY(check_watch(call, w, outputs_are_due && w->port >= 0));
    }
    return VP_OK;
}
