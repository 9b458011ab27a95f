#include "plugin.h"

#include "kernel.h"
#include "sim.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <vp_abi/plugin.h>

enum { SALT, DELAY, MARK, HOOK, LENGTH, COUNT, SEGMENT };
enum { FIRST = LENGTH + 1, STEP };
enum { MAX_FRAMES = 64 };

typedef struct job {
    pthread_t thread;
    vp_call *call;
    const vp_args *args;
    struct job *next;
} job;

typedef struct state {
    const void *image;
    int64_t emitted;   // by a source
    vp_item *total;    // of rig.sum
    job *_Atomic jobs; // of rig.later and rig.async
} state;

static vp_status notify(vp_call *call, const vp_args *args, rig_stage stage, int32_t row,
                        int64_t index) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const rig_hook *hook = (const rig_hook *)(intptr_t)args->attrs[HOOK]->i;
    rig_event event = {vp, call, args, stage, row, index};
    return hook ? hook->notify(hook->user, &event) : VP_OK;
}

static rig_work work_for(const vp_args *args, const vp_view *out, const vp_view *a,
                         const vp_view *b, int64_t more_salt) {
    return (rig_work){.out = out->data,
                      .a = a ? a->data : NULL,
                      .b = b ? b->data : NULL,
                      .count = (int32_t)vp_elements(out),
                      .salt = (uint32_t)(args->attrs[SALT]->i + more_salt),
                      .delay_us = (int32_t)args->attrs[DELAY]->i,
                      .mark = (int32_t)args->attrs[MARK]->i};
}

static vp_status perform(vp_call *call, const vp_args *args, const rig_work *work) {
    const state *self = args->state;
    if (args->device == VP_CPU) {
        rig_compute(work, 0, 1);
        return VP_OK;
    }
    if (!self->image)
        return vp->fail(call, VP_ERR_DEVICE, "built without nvcc");
    vp_launch launch = {.size = sizeof launch,
                        .image = self->image,
                        .kernel = RIG_KERNEL,
                        .grid = {1},
                        .block = {RIG_THREADS},
                        .params = work,
                        .params_bytes = sizeof *work};
    return vp->launch(call, &launch);
}

static vp_status mix(vp_call *call, const vp_args *args, const vp_view *out, const vp_view *a,
                     const vp_view *b, int64_t more_salt) {
    rig_work work = work_for(args, out, a, b, more_salt);
    return perform(call, args, &work);
}

static vp_status emit_mix(vp_call *call, const vp_args *args, int32_t row, const vp_view *a,
                          const vp_view *b) {
    const vp_view *out;
    VP_TRY(vp->output(call, 0, row, a, &out));
    return mix(call, args, out, a, b, 0);
}

// ---- One row of each operator

typedef vp_status (*row_fn)(vp_call *call, const vp_args *args, int32_t row, const vp_view *in);

static vp_status mix_row(vp_call *call, const vp_args *args, int32_t row, const vp_view *in) {
    return emit_mix(call, args, row, in, NULL);
}

static vp_status update_row(vp_call *call, const vp_args *args, int32_t row, const vp_view *in) {
    VP_TRY(mix(call, args, in, in, NULL, 0));
    return vp->emit(call, 0, row, in->item, NULL);
}

static vp_status join_row(vp_call *call, const vp_args *args, int32_t row, const vp_view *in) {
    return emit_mix(call, args, row, in, vp->input(call, 1, row));
}

static vp_status window_row(vp_call *call, const vp_args *args, int32_t row, const vp_view *in) {
    const vp_view *previous = vp->input(call, 0, row - 1);
    const vp_view *next = vp->input(call, 0, row + 1);
    return emit_mix(call, args, row, previous ? previous : in, next ? next : in);
}

static vp_status view_row(vp_call *call, const vp_args *args, int32_t row, const vp_view *in) {
    vp_view part = *in;
    part.data = (uint32_t *)in->data + args->attrs[FIRST]->i * in->strides[0];
    part.shape[0] = args->attrs[LENGTH]->i;
    part.strides[0] *= args->attrs[STEP]->i;
    const vp_view *out;
    VP_TRY(vp->slice(call, in->item, &part, &out));
    return vp->emit(call, 0, row, out->item, NULL);
}

static vp_status sum_row(vp_call *call, const vp_args *args, int32_t row, const vp_view *in) {
    state *self = args->state;
    const vp_view *total;
    if (self->total) {
        VP_TRY(vp->use(call, self->total, VP_READ_WRITE, &total));
        VP_TRY(mix(call, args, total, in, total, 0));
    } else {
        VP_TRY(vp->alloc(call, in, 0, &total));
        self->total = total->item;
        vp->retain(self->total);
        VP_TRY(mix(call, args, total, in, NULL, 0));
    }
    return emit_mix(call, args, row, total, NULL);
}

static vp_status each_row(vp_call *call, const vp_args *args, row_fn process) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *in = vp->input(call, 0, row);
        const vp_value *index = vp->prop(in->item, "index");
        vp_status status = notify(call, args, RIG_RUN, row, index ? index->i : -1);
        if (status == VP_MORE)
            continue;
        VP_TRY(status);
        VP_TRY(process(call, args, row, in));
    }
    return VP_OK;
}

// ---- Callbacks

static vp_status create(vp_call *call, const vp_args *args, void **out) {
    VP_TRY(notify(call, args, RIG_CREATE, VP_NO_ROW, -1));
    state *self = calloc(1, sizeof *self);
    if (!self)
        return vp->fail(call, VP_ERR_MEMORY, "out of memory");
    const vp_ext_cuda *cuda = vp->extension(VP_EXT_CUDA);
    self->image = rig_image(cuda->attribute(args->op, SIM_ATTRIBUTE) == 1);
    *out = self;
    return VP_OK;
}

static vp_status run_source(vp_call *call, const vp_args *args) {
    state *self = args->state;
    vp_view like = vp_tensor_view(VP_U32, 1, &args->attrs[LENGTH]->i);
    int64_t count = args->attrs[COUNT]->i;
    int64_t segment = args->attrs[SEGMENT]->i;
    for (int32_t i = 0; i < args->batch_size && self->emitted < count; i++) {
        int64_t index = self->emitted++;
        const vp_view *out;
        VP_TRY(notify(call, args, RIG_RUN, VP_NO_ROW, index));
        VP_TRY(vp->output(call, 0, VP_NO_ROW, &like, &out));
        VP_TRY(mix(call, args, out, NULL, NULL, index));
        VP_TRY(vp_set_prop(call, out, vp_int("index", index)));
        if (segment && self->emitted % segment == 0)
            VP_TRY(vp->end_segment(call));
    }
    return self->emitted < count ? VP_MORE : VP_OK;
}

// Fills `frames`, which the caller releases, on a stream of the decoder's own.
static vp_status decode_frames(const vp_args *args, int64_t first, int64_t count, vp_item **frames,
                               vp_error *err) {
    vp_view like = vp_tensor_view(VP_U32, 1, &args->attrs[LENGTH]->i);
    vp_call *scope;
    VP_TRY(vp->open_scope(args->op, &scope, err));
    vp_status status = VP_OK;
    for (int64_t i = 0; i < count && status == VP_OK; i++) {
        const vp_view *frame;
        status = vp->alloc(scope, &like, 0, &frame);
        if (status != VP_OK)
            break;
        frames[i] = frame->item;
        vp->retain(frames[i]);
        rig_work work = work_for(args, frame, NULL, NULL, first + i);
        work.delay_us = 0;
        status = perform(scope, args, &work);
    }
    return vp->finish(scope, status, err);
}

static vp_status emit_frame(vp_call *call, const vp_args *args, vp_item *item, int64_t index) {
    const vp_view *frame;
    const vp_view *out;
    VP_TRY(vp->use(call, item, VP_READ, &frame));
    VP_TRY(vp->output(call, 0, VP_NO_ROW, frame, &out));
    VP_TRY(mix(call, args, out, frame, NULL, 0));
    return vp_set_prop(call, out, vp_int("index", index));
}

static vp_status run_decode(vp_call *call, const vp_args *args) {
    state *self = args->state;
    int64_t count = args->attrs[SEGMENT]->i;
    if (count < 1 || count > MAX_FRAMES)
        return vp->fail(call, VP_ERR_USAGE, "segment must be from 1 to %d", MAX_FRAMES);
    vp_item *frames[MAX_FRAMES] = {0};
    vp_error err;
    vp_status status = decode_frames(args, self->emitted, count, frames, &err);
    if (status != VP_OK)
        vp->fail(call, status, "%s", err.message);
    for (int64_t i = 0; i < count && frames[i]; i++) {
        if (status == VP_OK)
            status = emit_frame(call, args, frames[i], self->emitted++);
        vp->release(frames[i]);
    }
    VP_TRY(status);
    VP_TRY(vp->end_segment(call));
    return self->emitted < args->attrs[COUNT]->i ? VP_MORE : VP_OK;
}

static vp_status run_view(vp_call *call, const vp_args *args) {
    return each_row(call, args, view_row);
}

static vp_status run_mix(vp_call *call, const vp_args *args) {
    return each_row(call, args, mix_row);
}

static vp_status run_update(vp_call *call, const vp_args *args) {
    return each_row(call, args, update_row);
}

static vp_status run_join(vp_call *call, const vp_args *args) {
    return each_row(call, args, join_row);
}

static vp_status run_window(vp_call *call, const vp_args *args) {
    return each_row(call, args, window_row);
}

static vp_status run_sum(vp_call *call, const vp_args *args) {
    return each_row(call, args, sum_row);
}

static void *finish_later(void *user) {
    const job *work = user;
    vp_status status = vp->resume_call(work->call);
    if (status == VP_OK)
        status = run_mix(work->call, work->args);
    vp->finish(work->call, status, NULL);
    return NULL;
}

static vp_status run_later(vp_call *call, const vp_args *args) {
    state *self = args->state;
    job *work = malloc(sizeof *work);
    if (!work)
        return vp->fail(call, VP_ERR_MEMORY, "out of memory");
    *work = (job){.call = call, .args = args};
    if (pthread_create(&work->thread, NULL, finish_later, work) != 0) {
        free(work);
        return vp->fail(call, VP_ERR_MEMORY, "cannot start a thread");
    }
    work->next = atomic_exchange(&self->jobs, work);
    return VP_PENDING;
}

static vp_status flush_sum(vp_call *call, const vp_args *args) {
    state *self = args->state;
    VP_TRY(notify(call, args, RIG_FLUSH, VP_NO_ROW, -1));
    if (!self->total)
        return VP_OK;
    vp_status status = vp->emit(call, 0, VP_NO_ROW, self->total, NULL);
    vp->release(self->total);
    self->total = NULL;
    return status;
}

static vp_status commit(vp_call *call, const vp_args *args) {
    return notify(call, args, RIG_COMMIT, VP_NO_ROW, -1);
}

static void destroy(vp_call *call, const vp_args *args) {
    state *self = args->state;
    notify(call, args, RIG_DESTROY, VP_NO_ROW, -1);
    while (self->jobs) {
        job *work = self->jobs;
        self->jobs = work->next;
        pthread_join(work->thread, NULL);
        free(work);
    }
    if (self->total)
        vp->release(self->total);
    free(self);
}

// ---- Description

#define NUMBER(label, text, value)                                                                 \
    VP_ATTR(.name = (label), .help = (text), .type = VP_INT, .default_value = (value))
#define COMMON_ATTRS                                                                               \
    NUMBER("salt", "mixed into the result", "0"),                                                  \
        NUMBER("delay", "microseconds that each kernel waits", "0"),                               \
        NUMBER("mark", "names the launches for the simulator", "0"),                               \
        NUMBER("hook", "the address of a rig_hook", "0")
#define NUMBERS(label, ...)                                                                        \
    VP_PORT(.name = (label), .kinds = VP_TENSOR, .dtype = VP_U32, __VA_ARGS__)
#define RIG_OPERATOR(label, ...)                                                                   \
    VP_OPERATOR(.name = (label), .help = "A test operator.", .outputs = output, .create = create,  \
                .destroy = destroy, __VA_ARGS__)
#define ANYWHERE (VP_ON_CPU | VP_ON_CUDA)

static const vp_port *const input[] = {NUMBERS("in", .access = VP_READ), NULL};
static const vp_port *const in_place[] = {NUMBERS("in", .access = VP_READ_WRITE), NULL};
static const vp_port *const pair[] = {NUMBERS("a", .access = VP_READ),
                                      NUMBERS("b", .access = VP_READ), NULL};
static const vp_port *const strided[] = {NUMBERS("in", .flags = VP_PORT_STRIDED), NULL};
static const vp_port *const output[] = {NUMBERS("out", .access = VP_WRITE), NULL};
static const vp_attr *const attrs[] = {COMMON_ATTRS, NULL};
static const vp_attr *const source_attrs[] = {
    COMMON_ATTRS, NUMBER("length", "numbers in an item", "16"), NUMBER("count", "items", "10"),
    NUMBER("segment", "items in a segment; 0: all", "0"), NULL};
static const vp_attr *const view_attrs[] = {
    COMMON_ATTRS, NUMBER("length", "numbers in the view", "16"),
    NUMBER("first", "where it starts", "0"), NUMBER("step", "its stride", "1"), NULL};

static const vp_operator *const operators[] = {
    RIG_OPERATOR("source", .flags = VP_OP_EMITS_ANY | VP_OP_SEGMENTS, .attrs = source_attrs,
                 .devices = ANYWHERE, .run = run_source, .commit = commit),
    RIG_OPERATOR("decode", .flags = VP_OP_EMITS_ANY | VP_OP_SEGMENTS, .attrs = source_attrs,
                 .devices = ANYWHERE, .run = run_decode),
    RIG_OPERATOR("view", .flags = VP_OP_CONCURRENT, .inputs = strided, .attrs = view_attrs,
                 .devices = ANYWHERE, .run = run_view),
    RIG_OPERATOR("mix", .flags = VP_OP_CONCURRENT, .inputs = input, .attrs = attrs,
                 .devices = ANYWHERE, .run = run_mix),
    RIG_OPERATOR("async", .flags = VP_OP_CONCURRENT, .inputs = input, .attrs = attrs,
                 .devices = ANYWHERE, .run = run_later),
    RIG_OPERATOR("host", .flags = VP_OP_CONCURRENT, .inputs = input, .attrs = attrs,
                 .run = run_mix),
    RIG_OPERATOR("later", .inputs = input, .attrs = attrs, .devices = ANYWHERE, .run = run_later),
    RIG_OPERATOR("update", .flags = VP_OP_CONCURRENT, .inputs = in_place, .attrs = attrs,
                 .devices = ANYWHERE, .run = run_update),
    RIG_OPERATOR("join", .flags = VP_OP_CONCURRENT, .inputs = pair, .attrs = attrs,
                 .devices = ANYWHERE, .run = run_join),
    RIG_OPERATOR("window", .flags = VP_OP_CONCURRENT, .inputs = input, .attrs = attrs,
                 .devices = ANYWHERE, .window_before = 1, .window_after = 1, .run = run_window),
    RIG_OPERATOR("sum", .flags = VP_OP_EMITS_ANY, .inputs = input, .attrs = attrs,
                 .devices = ANYWHERE, .run = run_sum, .flush = flush_sum, .commit = commit),
    NULL};

VP_PLUGIN(.name = "rig", .version = "1", .help = "Operators for the ordering tests.",
          .operators = operators);
