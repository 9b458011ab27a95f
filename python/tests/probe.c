// The plugin `probe`: small operators of every shape that the Python package has to present.
#include "probe.h"

#include "sim.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <vp_abi/plugin.h>

static void compute(probe_work work) {
    for (int64_t i = 0; i < work.count; i++)
        work.out[i] = PROBE_ELEMENT(work, i);
}

static void simulate(const sim_device *device, const void *params) {
    probe_work work = *(const probe_work *)params;
    size_t bytes = (size_t)work.count * sizeof(float);
    work.a = work.a ? device->read(work.a, bytes) : NULL;
    work.b = work.b ? device->read(work.b, bytes) : NULL;
    work.out = device->write(work.out, bytes);
    compute(work);
}

typedef struct state {
    const void *image; // of the kernel, on a GPU
    int64_t next;      // a source's next index
    float factor;
} state;

static vp_status create(vp_call *call, const vp_args *args, void **made) {
    static const sim_kernel kernels[] = {{"probe_kernel", simulate}, {0}};
    static const sim_image simulated = {SIM_IMAGE_MAGIC, kernels};
    state *self = *made = calloc(1, sizeof *self);
    if (!self)
        return vp_no_memory(call);
#ifdef VP_HAVE_CUDA
    extern const unsigned char probe_fatbin[];
    self->image = probe_fatbin;
#endif
    const vp_ext_cuda *cuda = vp->extension(VP_EXT_CUDA);
    if (cuda->attribute(args->op, SIM_ATTRIBUTE) == 1)
        self->image = &simulated;
    return VP_OK;
}

static void destroy(vp_call *call, const vp_args *args) {
    (void)call;
    free(args->state);
}

static vp_status work_on(vp_call *call, const vp_args *args, const vp_view *out, probe_work work) {
    work.out = out->data;
    work.count = vp_elements(out);
    if (args->device == VP_CPU || work.count == 0) {
        compute(work);
        return VP_OK;
    }
    return vp->launch(call, &(vp_launch){.size = sizeof(vp_launch),
                                         .image = ((state *)args->state)->image,
                                         .kernel = "probe_kernel",
                                         .grid = {1},
                                         .block = {256},
                                         .params = &work,
                                         .params_bytes = sizeof work});
}

// Makes one output from the row's first input.
static vp_status derive(vp_call *call, const vp_args *args, int32_t port, int32_t row,
                        probe_work work) {
    const vp_view *in = vp->input(call, 0, row), *out;
    VP_TRY(vp->output(call, port, row, in, &out));
    work.a = in->data;
    return work_on(call, args, out, work);
}

static vp_status scale(vp_call *call, const vp_args *args) {
    probe_work work = {.factor = (float)args->attrs[0]->f, .delay_us = (int32_t)args->attrs[1]->i};
    for (int32_t row = 0; row < args->rows; row++)
        VP_TRY(derive(call, args, 0, row, work));
    return VP_OK;
}

static vp_status add(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *b = vp->input(call, 1, row);
        int64_t expected = vp_elements(vp->input(call, 0, row));
        if (vp_elements(b) != expected)
            vp->reject(call, row, "expected %ld elements, not %ld", expected, vp_elements(b));
        else
            VP_TRY(derive(call, args, 0, row, (probe_work){.factor = 1, .b = b->data}));
    }
    return VP_OK;
}

static vp_status split(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        VP_TRY(derive(call, args, 0, row, (probe_work){.factor = 1}));
        VP_TRY(derive(call, args, 1, row, (probe_work){.factor = -1}));
    }
    return VP_OK;
}

static vp_status negate(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *item = vp->input(call, 0, row);
        VP_TRY(work_on(call, args, item, (probe_work){.a = item->data, .factor = -1}));
        VP_TRY(vp->emit(call, 0, row, item->item, NULL));
    }
    return VP_OK;
}

static vp_status count(vp_call *call, const vp_args *args) {
    state *self = args->state;
    vp_view like = vp_tensor_view(VP_F32, 1, &args->attrs[1]->i);
    for (int32_t made = 0; self->next < args->attrs[0]->i; made++, self->next++) {
        if (made == args->batch_size)
            return VP_MORE;
        const vp_view *out;
        VP_TRY(vp->output(call, 0, VP_NO_ROW, &like, &out));
        VP_TRY(vp_set_prop(call, out, vp_int("index", self->next)));
        VP_TRY(work_on(call, args, out, (probe_work){.factor = (float)self->next}));
    }
    return VP_OK;
}

static vp_status nap(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        for (int64_t slept = 0; slept < args->attrs[0]->i; slept++) {
            if (vp->cancelled(args->op))
                return VP_ERR_CANCELLED;
            usleep(1000);
        }
        VP_TRY(vp->emit(call, 0, row, vp->input(call, 0, row)->item, NULL));
    }
    return VP_OK;
}

static vp_status read_factor(vp_call *call, const vp_args *args, void **made) {
    struct stat file;
    if (stat(args->attrs[0]->s, &file) != 0)
        return vp->fail(call, VP_ERR_IO, "there is no such file");
    state *self = *made = calloc(1, sizeof *self);
    if (!self)
        return vp_no_memory(call);
    self->factor = (float)file.st_size;
    return VP_OK;
}

static vp_status scale_by_file(vp_call *call, const vp_args *args) {
    probe_work work = {.factor = ((state *)args->state)->factor};
    for (int32_t row = 0; row < args->rows; row++)
        VP_TRY(derive(call, args, 0, row, work));
    return VP_OK;
}

#define ECHOED 7

static vp_status echo(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *out;
        VP_TRY(vp->emit(call, 0, row, vp->input(call, 0, row)->item, &out));
        for (int i = 0; i < ECHOED; i++)
            if (args->attrs[i]->type != VP_UNSET)
                VP_TRY(vp->set_prop(call, out->item, args->attrs[i]));
    }
    return VP_OK;
}

#define FLOATS(port) VP_PORT(.name = (port), .kinds = VP_TENSOR, .dtype = VP_F32, .help = "numbers")
#define ANYTHING(port) VP_PORT(.name = (port), .help = "any item")
#define ANYWHERE .devices = VP_ON_CPU | VP_ON_CUDA, .create = create, .destroy = destroy
#define SCALE_ATTRS                                                                                \
    VP_ATTRS(                                                                                      \
        VP_ATTR(.name = "factor", .type = VP_FLOAT, .default_value = "1", .help = "the factor"),   \
        VP_ATTR(.name = "delay_us", .type = VP_INT, .default_value = "0", .max = 1e6,              \
                .help = "how long a GPU waits first"))

static const vp_attr *const echo_attrs[] = {
    VP_ATTR(.name = "flag", .type = VP_BOOL, .default_value = "false"),
    VP_ATTR(.name = "whole", .type = VP_INT),
    VP_ATTR(.name = "real", .type = VP_FLOAT),
    VP_ATTR(.name = "text", .type = VP_STRING),
    VP_ATTR(.name = "texts", .type = VP_STRING | VP_LIST),
    VP_ATTR(.name = "wholes", .type = VP_INT | VP_LIST, .default_value = "1,2"),
    VP_ATTR(.name = "reals", .type = VP_FLOAT | VP_LIST),
    VP_ATTR(.name = "mode", .type = VP_STRING, .choices = "fast,exact", .default_value = "fast"),
    VP_ATTR(.name = "token", .type = VP_STRING, .flags = VP_ATTR_SECRET),
    VP_ATTR(.name = "lambda", .type = VP_FLOAT),
    NULL};

static const vp_operator *const operators[] = {
    VP_OPERATOR(.name = "scale", .help = "Multiplies by a factor.", .run = scale, ANYWHERE,
                .flags = VP_OP_CONCURRENT, .inputs = VP_PORTS(FLOATS("x")),
                .outputs = VP_PORTS(FLOATS("y")), .attrs = SCALE_ATTRS),
    VP_OPERATOR(.name = "cuda_scale", .help = "The same, on a GPU only.", .run = scale,
                .devices = VP_ON_CUDA, .create = create, .destroy = destroy,
                .inputs = VP_PORTS(FLOATS("x")), .outputs = VP_PORTS(FLOATS("y")),
                .attrs = SCALE_ATTRS),
    VP_OPERATOR(.name = "scale_by_file", .help = "Multiplies by a file's length.",
                .run = scale_by_file, .create = read_factor, .destroy = destroy,
                .inputs = VP_PORTS(FLOATS("x")), .outputs = VP_PORTS(FLOATS("y")),
                .attrs = VP_ATTRS(
                    VP_ATTR(.name = "path", .type = VP_STRING, .flags = VP_ATTR_REQUIRED))),
    VP_OPERATOR(.name = "add", .help = "Adds.", .run = add, ANYWHERE, .flags = VP_OP_CONCURRENT,
                .inputs = VP_PORTS(FLOATS("a"), FLOATS("b")), .outputs = VP_PORTS(FLOATS("sum"))),
    VP_OPERATOR(.name = "split", .help = "Gives x and -x.", .run = split, ANYWHERE,
                .inputs = VP_PORTS(FLOATS("x")),
                .outputs = VP_PORTS(FLOATS("same"), FLOATS("negated"))),
    VP_OPERATOR(.name = "negate", .help = "Negates in place.", .run = negate, ANYWHERE,
                .inputs = VP_PORTS(VP_PORT(.name = "x", .dtype = VP_F32, .access = VP_READ_WRITE)),
                .outputs = VP_PORTS(FLOATS("y"))),
    VP_OPERATOR(.name = "count", .help = "Gives tensors filled with their index.", .run = count,
                ANYWHERE, .flags = VP_OP_EMITS_ANY, .outputs = VP_PORTS(FLOATS("numbers")),
                .attrs =
                    VP_ATTRS(VP_ATTR(.name = "items", .type = VP_INT, .flags = VP_ATTR_REQUIRED),
                             VP_ATTR(.name = "length", .type = VP_INT, .default_value = "4"))),
    VP_OPERATOR(.name = "nap", .help = "Sleeps, and passes its input on.", .run = nap,
                .flags = VP_OP_CONCURRENT, .inputs = VP_PORTS(ANYTHING("x")),
                .outputs = VP_PORTS(ANYTHING("y")),
                .attrs = VP_ATTRS(VP_ATTR(.name = "ms", .type = VP_INT, .default_value = "0"))),
    VP_OPERATOR(.name = "echo", .help = "Sets its attributes as properties.", .run = echo,
                .inputs = VP_PORTS(ANYTHING("x")), .outputs = VP_PORTS(ANYTHING("y")),
                .attrs = echo_attrs),
    NULL};

VP_PLUGIN(.name = "probe", .version = "1.0", .help = "Operators for tests.",
          .operators = operators);
