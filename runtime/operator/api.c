// The table that plugins are given.
#include "call.h"
#include "fail.h"
#include "guard.h"
#include "sized.h"

#include <string.h>
#include <vp_abi/extensions.h>
#include <vp_abi/item.h>

static const vp_view *api_input(const vp_call *call, int32_t port, int32_t row) {
    const vp_item *item = call_input(call, port, row);
    return item ? &item->view : NULL;
}

static vp_status api_set_prop(vp_call *call, vp_item *item, const vp_value *value) {
    if (!item || item->maker != call)
        return misuse(call, "set a property on an item that this call did not make; "
                            "emit the item, and set it on the result");
    return props_set(&item->props, value, &call->error);
}

static vp_status api_fail(vp_call *call, vp_status code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fail_set_v(&call->error, code < VP_OK ? code : VP_ERR_PLUGIN, format, args);
    va_end(args);
    return call->error.code;
}

static void api_log(const vp_op *op, int32_t level, const char *format, ...) {
    vp_error line;
    va_list args;
    va_start(args, format);
    fail_set_v(&line, VP_OK, format, args);
    va_end(args);
    fail_prefix(&line, "%s", op->type->name);
    op_scrub(op, line.message);
    runtime_log(op->runtime, level, line.message);
}

static int32_t api_cancelled(const vp_op *op) { return op->is_cancelled || process_exiting; }

// Gives a new item to the call, which takes over its reference.
static vp_status adopt(vp_call *call, vp_item *item, uint32_t access, const vp_view **out) {
    item->maker = call;
    VP_TRY(call_hold(call, item, access, true));
    *out = &item->view;
    return VP_OK;
}

static vp_status api_alloc(vp_call *call, const vp_view *like, uint32_t flags,
                           const vp_view **out) {
    if (flags & ~VP_ALLOC_HOST)
        return misuse(call, "gave `alloc` the flags %#x, which this runtime does not know", flags);
    origin from = !call->site.dev ? PAGEABLE : flags & VP_ALLOC_HOST ? PINNED : ON_DEVICE;
    vp_item *item;
    VP_TRY(item_alloc(&call->site, like, from, &item, &call->error));
    return adopt(call, item, VP_WRITE, out);
}

static vp_status api_wrap(vp_call *call, const vp_view *memory, vp_release_fn release, void *user,
                          const vp_view **out) {
    vp_item *item;
    VP_TRY(item_wrap(call->site.heap, memory, PLUGINS, call->site.dev, release, user, &item,
                     &call->error));
    return adopt(call, item, VP_WRITE, out);
}

static vp_status api_slice(vp_call *call, vp_item *item, const vp_view *part, const vp_view **out) {
    vp_item *slice;
    VP_TRY(item_slice(item, part, &slice, &call->error));
    return adopt(call, slice, 0, out);
}

static vp_status api_use(vp_call *call, vp_item *item, uint32_t access, const vp_view **out) {
    if (!item || access < VP_READ || access > VP_READ_WRITE)
        return misuse(call, "`use` needs an item, and VP_READ, VP_WRITE or VP_READ_WRITE");
    if (item_device(item) && item_device(item) != call->site.dev)
        return misuse(call, "used an item on another device; copy it first");
    if ((access & VP_WRITE) && (item->view.flags & VP_VIEW_READ_ONLY))
        return misuse(call, "asked to write to a read-only item; copy it first");
    VP_TRY(call_hold(call, item_retain(item), access, true));
    if (out)
        *out = &item->view;
    return VP_OK;
}

static vp_status api_copy(vp_call *call, vp_item *to, vp_item *from) {
    VP_TRY(call_catch_up(call));
    return item_copy(&call->site, to, from, &call->error);
}

static vp_status api_upload(vp_call *call, const void *data, int64_t bytes,
                            const void **on_device) {
    vp_view view = vp_bytes_view(bytes);
    view.data = (void *)data;
    vp_item *source;
    vp_item *copy;
    VP_TRY(item_wrap(call->site.heap, &view, PLUGINS, NULL, NULL, NULL, &source, &call->error));
    vp_status status = item_clone(&call->site, source, call->site.dev, &copy, &call->error);
    item_release(source);
    VP_TRY(status);
    VP_TRY(call_hold(call, copy, VP_READ_WRITE, true));
    *on_device = copy->view.data;
    return VP_OK;
}

static vp_status api_launch(vp_call *call, const vp_launch *launch) {
    if (!call->site.dev)
        return misuse(call, "launched a kernel in a call on the CPU; check args->device");
    vp_launch ours;
    sized_read(&ours, sizeof ours, launch);
    if (call->recording)
        return recording_add(call->recording, &ours, &call->error);
    const site *at = &call->site;
    if (guard_is_on)
        return device_launch_alone(at->dev, at->lane.stream, &ours, call->op->suspect,
                                   &call->error);
    return device_launch(at->dev, at->lane.stream, &ours, &call->error);
}

static vp_stream api_stream(vp_call *call) {
    if (call_catch_up(call) != VP_OK)
        call_doom(call, 0, 0, call->args.rows);
    return call->site.dev ? call->site.lane.stream : VP_NO_STREAM;
}

static vp_status api_sync(vp_call *call) {
    VP_TRY(call_catch_up(call));
    return call->site.dev ? point_sync(lane_stamp(&call->site.lane), &call->error) : VP_OK;
}

static void api_progress(vp_op *op, double fraction) {
    op->progress = fraction > 0 ? MIN(fraction, 1) : 0;
}

static int32_t cuda_attribute(const vp_op *op, int32_t attribute) {
    return op->setting.dev ? device_attribute(op->setting.dev, attribute) : -1;
}

static vp_side_context *cuda_side_create(vp_call *call) {
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    vp_side_context *side = NULL;
    vp_error why;
    if (call->site.dev && side_create(call->site.dev, &side, &why) != VP_OK &&
        !atomic_flag_test_and_set(&has_warned))
        api_log(call->op, VP_LOG_WARNING, "%s, so this operator may break stream captures",
                why.message);
    return side;
}

const void *api_extension(const char *name) {

    static const vp_ext_cuda cuda = {sizeof cuda,
                                     .attribute = cuda_attribute,
                                     .side_create = cuda_side_create,
                                     .side_enter = side_enter,
                                     .side_leave = side_leave,
                                     .side_destroy = side_destroy};
    static const struct {
        const char *name;
        const void *table;
    } extensions[] = {{VP_EXT_CUDA, &cuda},
                      {VP_EXT_FILES, &files_extension},
                      {VP_EXT_RESUME, &journal_extension}};
    for (int32_t i = 0; name && i < LENGTH(extensions); i++)
        if (strcmp(extensions[i].name, name) == 0)
            return extensions[i].table;
    return NULL;
}

const vp_api *api_table(void) {
    static const vp_api table = {
        .size = sizeof table,
        .abi_major = VP_ABI_MAJOR,
        .abi_minor = VP_ABI_MINOR,
        .extension = api_extension,
        .input = api_input,
        .output = call_output,
        .emit = call_emit,
        .end_segment = call_end_segment,
        .prop = vp_item_prop,
        .prop_at = vp_item_prop_at,
        .set_prop = api_set_prop,
        .fail = api_fail,
        .reject = call_reject,
        .skip = call_skip,
        .log = api_log,
        .progress = api_progress,
        .cancelled = api_cancelled,
        .alloc = api_alloc,
        .wrap = api_wrap,
        .slice = api_slice,
        .retain = vp_item_retain,
        .release = item_release,
        .use = api_use,
        .copy = api_copy,
        .upload = api_upload,
        .launch = api_launch,
        .stream = api_stream,
        .sync = api_sync,
        .open_scope = call_open,
        .resume_call = call_resume,
        .finish = call_finish,
        .format_from_name = vp_format_from_name,
        .format_name = vp_format_name,
        .dtype_from_name = vp_dtype_from_name,
        .dtype_name = vp_dtype_name,
    };
    return &table;
}
