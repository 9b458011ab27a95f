// Copies each picture into one that it describes afresh, and so loses the colour tags.
#include <vp_abi/plugin.h>

static vp_status run(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *in = vp->input(call, 0, row);
        const vp_view like = vp_picture_view(in->format, in->width, in->height);
        const vp_view *out;
        VP_TRY(vp->output(call, 0, row, &like, &out));
        VP_TRY(vp->copy(call, out->item, in->item));
    }
    return VP_OK;
}

#define PICTURES VP_PORTS(VP_PORT(.name = "pictures", .kinds = VP_PICTURE))

VP_PLUGIN(.name = "faulty",
          .operators = VP_OPERATORS(VP_OPERATOR(.name = "copy", .inputs = PICTURES,
                                                .outputs = PICTURES, .run = run)));
