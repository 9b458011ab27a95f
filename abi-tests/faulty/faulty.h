// Each plugin here has one fault, for vp check to find. Its operator, faulty.copy, should copy
// float32 tensors; the plugin's file defines copy_row, or uses FAULTY_OPERATOR and its own `run`.
#ifndef VP_FAULTY_H
#define VP_FAULTY_H

#include <string.h>
#include <vp_abi/plugin.h>

#define TENSORS(...) VP_PORTS(VP_PORT(.dtype = VP_F32, __VA_ARGS__))

#define FAULTY_OPERATOR(...)                                                                       \
    VP_PLUGIN(.name = "faulty",                                                                    \
              .operators = VP_OPERATORS(                                                           \
                  VP_OPERATOR(.name = "copy", .outputs = TENSORS(.name = "y"), __VA_ARGS__)))

typedef struct row_job {
    vp_call *call;
    const vp_args *args;
    int32_t row;
    const vp_view *in;
    const vp_view *out;
    float *x;
    float *y;
    int64_t count;
} row_job;

static inline void copy_floats(float *to, const float *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i];
}

static inline vp_status each_row(vp_call *call, const vp_args *args,
                                 vp_status (*work)(const row_job *job)) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *in = vp->input(call, 0, row);
        const vp_view *out;
        VP_TRY(vp->output(call, 0, row, in, &out));
        VP_TRY(work(&(row_job){call, args, row, in, out, in->data, out->data, vp_elements(in)}));
    }
    return VP_OK;
}

#define FAULTY(...)                                                                                \
    static vp_status run(vp_call *call, const vp_args *args) {                                     \
        return each_row(call, args, copy_row);                                                     \
    }                                                                                              \
    FAULTY_OPERATOR(.inputs = TENSORS(.name = "x"), .run = run, __VA_ARGS__)

#endif
