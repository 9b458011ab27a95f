// Does not look at the status of vp->output.
#include "faulty.h"

static vp_status run(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *in = vp->input(call, 0, row);
        const vp_view *out = NULL;
        vp->output(call, 0, row, in, &out);
        copy_floats(out->data, in->data, vp_elements(in));
    }
    return VP_OK;
}

FAULTY_OPERATOR(.inputs = TENSORS(.name = "x"), .run = run);
