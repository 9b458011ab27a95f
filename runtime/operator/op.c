// An operator's life.
#include "call.h"
#include "fail.h"
#include "guard.h"
#include "simd.h"

#include <string.h>

#define GIB (INT64_C(1) << 30)

static vp_status run_callback(vp_op *op, call_kind kind, int64_t epoch, vp_stream host_stream,
                              vp_error *err) {
    vp_call call;
    call_init(&call, op, kind, NULL);
    call.args.epoch = epoch;
    call.host_stream = host_stream;
    vp_status status = call_invoke(&call);
    if (status != VP_OK)
        fail_copy(err, &call.error);
    call_dispose(&call);
    return status;
}

static vp_status attach_to_device(vp_op *op, vp_error *err) {
    device *dev = op->setting.dev;
    if (!(op->suspect = device_suspect(dev, op->type->name)))
        return no_memory(err);
    if (op->setting.lane) {
        op->lane = *op->setting.lane;
        return VP_OK;
    }
    binding bound;
    VP_TRY(device_bind(dev, &bound, err));
    vp_status status = lane_lease(dev, &op->lane, err);
    device_unbind(&bound);
    return status;
}

static void set_args(vp_op *op) {
    static const vp_value *const no_attrs[] = {NULL};
    const device *dev = op->setting.dev;
    op->args = (vp_args){
        .size = sizeof(vp_args),
        .state = op->type->schema.data,
        .attrs = op->attrs ? op->attrs->at : no_attrs,
        .op = op,
        .attr_count = op->type->attrs,
        .device = dev ? dev->id : VP_CPU,
        .batch_size = op->setting.batch_size,
        .threads = op->setting.threads,
        .read_ahead = MIN(heap_cap(op->runtime->heap, dev) / 8, dev ? 8 * GIB : GIB),
    };
}

vp_status op_create(vp_runtime *runtime, op_type *type, props *attrs, const op_setting *setting,
                    vp_op **out, vp_error *err) {
    bool is_on_gpu = setting->dev && (type->schema.devices & VP_ON_CUDA);
    if (!is_on_gpu && !(type->schema.devices & VP_ON_CPU))
        return fail(err, VP_ERR_DEVICE, "%s runs only on CUDA, not on the CPU", type->name);
    vp_op *op = calloc(1, sizeof *op);
    if (!op)
        return no_memory(err);
    op->runtime = runtime;
    op->type = type;
    op->attrs = props_share(attrs);
    op->setting = *setting;
    op->setting.dev = is_on_gpu ? setting->dev : NULL;
    op->progress = -1;
    op->files.team = setting->pipeline ? setting->pipeline : op;
    op->is_profiled = profiler_is_attached();
    pthread_mutex_init(&op->turn, NULL);
    pthread_mutex_init(&op->lock, NULL);
    pthread_cond_init(&op->changed, NULL);
    set_args(op);

    vp_status status = simd_level(&op->args.simd, err);
    if (status == VP_OK && is_on_gpu)
        status = attach_to_device(op, err);
    if (status == VP_OK)
        status = guard_op_created(op, err);
    if (status != VP_OK)
        fail_prefix(err, "%s", type->name);
    else if (type->schema.create && !setting->is_dry)
        status = run_callback(op, CALL_CREATE, 0, VP_NO_STREAM, err);
    else
        op->is_created = !setting->is_dry;
    if (status == VP_OK) {
        *out = op;
    } else {
        op_stop(op);
        op_free(op);
    }
    return process_conclude(status, err);
}

vp_status op_commit(vp_op *op, int64_t epoch, vp_stream host_stream, vp_error *err) {
    if (!op->type->schema.commit)
        return VP_OK;
    vp_status status = run_callback(op, CALL_COMMIT, epoch, host_stream, err);
    claimant_release_paths(&op->files);
    return status;
}

void op_stop(vp_op *op) {
    op->is_cancelled = true;
    if (op->is_created && op->type->schema.destroy)
        run_callback(op, CALL_DESTROY, 0, VP_NO_STREAM, NULL);
}

void op_free(vp_op *op) {
    guard_op_destroyed(op);
    file_close_all(&op->files);
    if (op->setting.is_measured && op->setting.dev)
        timing_settle();
    if (op->lane.queue && !op->setting.lane)
        lane_return(&op->lane);
    props_release(op->attrs);
    pthread_cond_destroy(&op->changed);
    pthread_mutex_destroy(&op->lock);
    pthread_mutex_destroy(&op->turn);
    free(op);
}

static void blank_out(char *message, const char *secret) {
    size_t length = strlen(secret);
    for (char *at = message; length && (at = strstr(at, secret)); at += length)
        memset(at, '*', length);
}

void op_scrub(const vp_op *op, char *message) {
    for (int32_t i = 0; i < op->type->attrs; i++) {
        const vp_value *value = op->attrs->at[i];
        if (!(op->type->schema.attrs[i]->flags & VP_ATTR_SECRET))
            continue;
        for (int64_t j = 0; (value->type & ~VP_LIST) == VP_STRING && j < value_length(value); j++)
            blank_out(message, value_at(value, j).s);
    }
}
