// Operators that do next to nothing, so that their time is the runtime's.
#include <vp_abi/plugin.h>

extern const unsigned char overhead_kernels[];

static vp_status add_one(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *in = vp->input(call, 0, row);
        const vp_view *out;
        VP_TRY(vp->output(call, 0, row, in, &out));
        if (args->device == VP_CPU) {
            *(float *)out->data = *(const float *)in->data + 1;
            continue;
        }
        void *params[] = {out->data, in->data};
        VP_TRY(vp->launch(call, VP_LAUNCH(.image = overhead_kernels, .kernel = "add_one",
                                          .grid = {1}, .block = {1}, .params = params,
                                          .params_bytes = sizeof params)));
    }
    return VP_OK;
}

static vp_status identity(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++)
        VP_TRY(vp->emit(call, 0, row, vp->input(call, 0, row)->item, NULL));
    return VP_OK;
}

// Some tens of microseconds of arithmetic, for scaling over threads.
static vp_status work(vp_call *call, const vp_args *args) {
    volatile float sum = 0;
    for (int32_t i = 0; i < 20000 * args->rows; i++)
        sum = sum + 1;
    return identity(call, args);
}

// Endless, and its numbers are whatever the memory held.
static vp_status source(vp_call *call, const vp_args *args) {
    vp_view like = vp_tensor_view(VP_F32, 0, NULL);
    const vp_view *out;
    for (int32_t i = 0; i < args->batch_size; i++) {
        VP_TRY(vp->output(call, 0, VP_NO_ROW, &like, &out));
        if (args->device == VP_CPU)
            *(float *)out->data = 0;
    }
    return VP_MORE;
}

#define ITEM VP_PORTS(VP_PORT(.name = "item"))
#define ANYWHERE (VP_ON_CPU | VP_ON_CUDA)
#define MAP(name_, run_, flags_)                                                                   \
    VP_OPERATOR(.name = (name_), .flags = (flags_), .inputs = ITEM, .outputs = ITEM,               \
                .devices = ANYWHERE, .run = (run_))

VP_PLUGIN(.name = "bench",
          .operators = VP_OPERATORS(MAP("add_one", add_one, VP_OP_CONCURRENT),
                                    MAP("identity", identity, VP_OP_CONCURRENT),
                                    MAP("serial_identity", identity, 0),
                                    MAP("work", work, VP_OP_CONCURRENT),
                                    VP_OPERATOR(.name = "source", .flags = VP_OP_EMITS_ANY,
                                                .outputs = ITEM, .devices = ANYWHERE,
                                                .run = source)));
