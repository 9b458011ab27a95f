// Gives the last stage of a job a loop for each shape of result, by inlining it with constants.
// The includer defines `struct store_target` and `store_as`.
#ifndef IMAGE_STORE_CASE_H
#define IMAGE_STORE_CASE_H

#include "recipe.h"

typedef struct store_case {
    uint32_t dtype;
    int32_t inputs; // at least the recipe's; the matrix has zeros for any others
    int32_t outputs;
    int32_t interleaved;
} store_case;

typedef struct store_target store_target;

KERNEL void store_as(const recipe *r, const store_target *t, store_case c);

KERNEL void store_by_layout(const recipe *r, const store_target *t, uint32_t dtype, int32_t inputs,
                            int32_t outputs) {
    const store_case interleaved = {dtype, inputs, outputs, 1};
    const store_case planar = {dtype, inputs, outputs, 0};
    if (outputs > 1 && r->interleaved)
        store_as(r, t, interleaved);
    else
        store_as(r, t, planar);
}

KERNEL void store_integers(const recipe *r, const store_target *t, uint32_t dtype, int32_t most) {
    int mixes_three = r->inputs > r->outputs || r->effect != EFFECT_NONE;
    if (r->outputs == 3)
        store_by_layout(r, t, dtype, 3, 3);
    else if (r->outputs == 4 && most == 4)
        store_by_layout(r, t, dtype, 4, 4);
    else if (r->outputs == 2 && mixes_three)
        store_by_layout(r, t, dtype, 3, 2);
    else if (r->outputs == 2)
        store_by_layout(r, t, dtype, 2, 2);
    else if (mixes_three)
        store_by_layout(r, t, dtype, 3, 1);
    else
        store_by_layout(r, t, dtype, 1, 1);
}

// The recipe has no more than `most` outputs.
KERNEL void store_by_case(const recipe *r, const store_target *t, int32_t most) {
    if (r->dtype == VP_F32)
        store_by_layout(r, t, VP_F32, 3, 3);
    else if (r->dtype == VP_U8)
        store_integers(r, t, VP_U8, most);
    else if (r->dtype == VP_F16)
        store_by_layout(r, t, VP_F16, 3, 3);
    else if (r->dtype == VP_BF16)
        store_by_layout(r, t, VP_BF16, 3, 3);
    else
        store_integers(r, t, VP_U16, most);
}

#endif
