// The plugin of a wheel is like any other.
#include <vp_abi/plugin.h>

static vp_status apply(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *in = vp->input(call, 0, row);
        const vp_view *out;
        VP_TRY(vp->output(call, 0, row, in, &out));
        const uint8_t *from = in->data;
        uint8_t *to = out->data;
        for (int64_t i = 0, count = vp_elements(in); i < count; i++)
            to[i] = UINT8_MAX - from[i];
    }
    return VP_OK;
}

#define IMAGE VP_PORTS(VP_PORT(.name = "image", .dtype = VP_U8))

VP_PLUGIN(.name = "invert", .version = "1.0",
          .operators = VP_OPERATORS(VP_OPERATOR(.name = "apply", .help = "Gives the negative.",
                                                .flags = VP_OP_CONCURRENT, .run = apply,
                                                .inputs = IMAGE, .outputs = IMAGE)));
