#include <vp_abi/plugin.h>

enum { FACTOR }; // the attributes, in the order of the schema

static vp_status scale(vp_call *call, const vp_args *args) {
    const float factor = (float)args->attrs[FACTOR]->f;
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *in = vp->input(call, 0, row);
        const vp_view *out;
        VP_TRY(vp->output(call, 0, row, in, &out));

        const float *x = in->data;
        float *y = out->data;
        const int64_t count = vp_elements(in);
        for (int64_t i = 0; i < count; i++)
            y[i] = x[i] * factor;
    }
    return VP_OK;
}

static const vp_operator scale_operator = {
    .size = sizeof(vp_operator),
    .name = "scale",
    .help = "Multiplies a tensor by a number.",
    .flags = VP_OP_CONCURRENT,
    .inputs = VP_PORTS(VP_PORT(.name = "x", .help = "Any shape.", .dtype = VP_F32)),
    .outputs = VP_PORTS(VP_PORT(.name = "y", .help = "x * factor.", .dtype = VP_F32)),
    .attrs = VP_ATTRS(VP_ATTR(.name = "factor", .help = "What to multiply by.", .type = VP_FLOAT,
                              .default_value = "1")),
    .run = scale,
};

VP_PLUGIN(.name = "@NAME@", .version = "0.1.0", .help = "Scales tensors.",
          .operators = VP_OPERATORS(&scale_operator));
