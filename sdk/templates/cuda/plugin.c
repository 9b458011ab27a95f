#include "scale.h"

#include <vp_abi/plugin.h>

enum { FACTOR }; // the attributes, in the order of the schema
enum { BLOCK = 256 };

// vp_embed_kernels defines this and VP_DEVICES, which is the CPU alone where there is no nvcc.
extern const unsigned char kernels[];

static vp_status scale_on_cpu(const scale_job *job) {
    for (int64_t i = 0; i < job->count; i++)
        scale_element(job, i);
    return VP_OK;
}

// The runtime has ordered the call's stream after whatever wrote x, and will order readers of y.
static vp_status scale_on_cuda(vp_call *call, const scale_job *job) {
    const uint32_t blocks = (uint32_t)((job->count + BLOCK - 1) / BLOCK);
    return vp->launch(call,
                      VP_LAUNCH(.image = kernels, .kernel = "scale", .grid = {blocks},
                                .block = {BLOCK}, .params = job, .params_bytes = sizeof *job));
}

static vp_status scale(vp_call *call, const vp_args *args) {
    const float factor = (float)args->attrs[FACTOR]->f;
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *in = vp->input(call, 0, row);
        const vp_view *out;
        VP_TRY(vp->output(call, 0, row, in, &out));

        const scale_job job = {in->data, out->data, vp_elements(in), factor};
        VP_TRY(args->device == VP_CPU ? scale_on_cpu(&job) : scale_on_cuda(call, &job));
    }
    return VP_OK;
}

static const vp_operator scale_operator = {
    .size = sizeof(vp_operator),
    .name = "scale",
    .help = "Multiplies a tensor by a number.",
    .flags = VP_OP_CONCURRENT,
    .devices = VP_DEVICES,
    .inputs = VP_PORTS(VP_PORT(.name = "x", .help = "Any shape.", .dtype = VP_F32)),
    .outputs = VP_PORTS(VP_PORT(.name = "y", .help = "x * factor.", .dtype = VP_F32)),
    .attrs = VP_ATTRS(VP_ATTR(.name = "factor", .help = "What to multiply by.", .type = VP_FLOAT,
                              .default_value = "1")),
    .run = scale,
};

VP_PLUGIN(.name = "@NAME@", .version = "0.1.0", .help = "Scales tensors.",
          .operators = VP_OPERATORS(&scale_operator));
