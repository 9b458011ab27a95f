// The ABI needs nothing of the compiler but C99. This one is built by the Tiny C Compiler:
//
//   tcc -shared $(pkg-config --cflags-only-I vp-plugin) tiny.c -o libtiny.so
#include <vp_abi/plugin.h>

static vp_status invert(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *image = vp->input(call, 0, row);
        uint8_t *samples = image->data;
        for (int64_t i = vp_elements(image) - 1; i >= 0; i--)
            samples[i] = 255 - samples[i];
        VP_TRY(vp->emit(call, 0, row, image->item, NULL));
    }
    return VP_OK;
}

static const vp_operator invert_operator = {
    .size = sizeof(vp_operator),
    .name = "invert",
    .help = "Makes a negative.",
    .flags = VP_OP_CONCURRENT,
    .inputs = VP_PORTS(VP_PORT(.name = "image", .dtype = VP_U8, .access = VP_READ_WRITE,
                               .help = "Changed in place, unless something else still needs it.")),
    .outputs = VP_PORTS(VP_PORT(.name = "negative", .dtype = VP_U8)),
    .run = invert,
};

VP_PLUGIN(.name = "tiny", .version = "1.0.0", .help = "Built by tcc.",
          .operators = VP_OPERATORS(&invert_operator));
