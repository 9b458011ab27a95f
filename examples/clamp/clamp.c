// A plugin for the CPU and CUDA. It has no stream, event, copy or sync, and links no CUDA library:
// the runtime loads its kernel, and orders the launch against every other use of the tensors.
#include "clamp.h"

#include <vp_abi/plugin.h>

enum { ATTR_LOW, ATTR_HIGH };

extern const unsigned char clamp_kernels[]; // kernel.cu, compiled by vp_embed_kernels

static vp_status clamp_on_gpu(vp_call *call, const clamp_job *job) {
    enum { BLOCK = 256 };
    const uint32_t blocks = (uint32_t)((job->count + BLOCK - 1) / BLOCK);
    return vp->launch(call,
                      VP_LAUNCH(.image = clamp_kernels, .kernel = "clamp", .grid = {blocks},
                                .block = {BLOCK}, .params = job, .params_bytes = sizeof *job));
}

static vp_status create(vp_call *call, const vp_args *args, void **state) {
    (void)state;
    if (args->attrs[ATTR_LOW]->f > args->attrs[ATTR_HIGH]->f)
        return vp->fail(call, VP_ERR_USAGE, "low is above high; swap them");
    return VP_OK;
}

static vp_status run(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *in = vp->input(call, 0, row);
        const vp_view *out;
        VP_TRY(vp->output(call, 0, row, in, &out));
        const clamp_job job = {in->data, out->data, vp_elements(in),
                               (float)args->attrs[ATTR_LOW]->f, (float)args->attrs[ATTR_HIGH]->f};
        if (args->device != VP_CPU)
            VP_TRY(clamp_on_gpu(call, &job));
        else
            for (int64_t i = 0; i < job.count; i++)
                clamp_element(&job, i);
    }
    return VP_OK;
}

static const vp_port *const tensors[] = {
    VP_PORT(.name = "x", .dtype = VP_F32),
    NULL,
};

static const vp_attr *const attrs[] = {
    [ATTR_LOW] =
        VP_ATTR(.name = "low", .type = VP_FLOAT, .default_value = "0", .help = "the least"),
    [ATTR_HIGH] =
        VP_ATTR(.name = "high", .type = VP_FLOAT, .default_value = "1", .help = "the most"),
    NULL,
};

VP_PLUGIN(.name = "clamp", .version = "1.0",
          .operators = VP_OPERATORS(VP_OPERATOR(.name = "between",
                                                .help = "Limits each element to a range.",
                                                .devices = VP_DEVICES, .flags = VP_OP_CONCURRENT,
                                                .inputs = tensors, .outputs = tensors,
                                                .attrs = attrs, .create = create, .run = run)));
