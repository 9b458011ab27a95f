// Kernels that compilers vectorise well as they are. Each instruction set compiles its own copy.
#ifndef IMAGE_CPU_LOOPS_H
#define IMAGE_CPU_LOOPS_H

#include "../effect.h"
#include "../store_case.h"
#include "kernels.h"

// Functions like this one are inlined with constant arguments, to give a loop for each case.
SHARED void widen_as(const band *b, const uint8_t *restrict in, int32_t width, float *restrict out,
                     int32_t wide, int32_t channels) {
    int32_t lift = b->lift;
    int32_t ceiling = b->ceiling;
    for (int64_t x = 0; x < width; x++) {
        int32_t lifted = wide ? smaller(((const any_u16 *)in)[x * channels] << lift, ceiling)
                              : in[x * channels] << 8;
        out[x] = (float)((lifted - MIDDLE) * (1 << WEIGHT_BITS));
    }
}

SHARED void widen_channels(const band *b, const uint8_t *in, int32_t width, float *out,
                           int32_t wide) {
    if (b->channels == 1)
        widen_as(b, in, width, out, wide, 1);
    else if (b->channels == 2)
        widen_as(b, in, width, out, wide, 2);
    else if (b->channels == 3)
        widen_as(b, in, width, out, wide, 3);
    else
        widen_as(b, in, width, out, wide, 4);
}

static inline void widen(const band *b, const uint8_t *in, int32_t width, float *out) {
    if (b->wide)
        widen_channels(b, in, width, out, 1);
    else
        widen_channels(b, in, width, out, 0);
}

SHARED void effect_as(const recipe *restrict r, int32_t effect, const float *restrict curves,
                      float *restrict red, float *restrict green, float *restrict blue,
                      float *restrict alpha, int32_t width) {
    for (int32_t x = 0; x < width; x++) {
        pixel p = apply_effect(r, effect, curves, (pixel){red[x], green[x], blue[x], alpha[x]});
        red[x] = p.r;
        green[x] = p.g;
        blue[x] = p.b;
        alpha[x] = p.a;
    }
}

static inline void effect(const recipe *r, const float *curves, float *const *rows, int32_t width) {
    if (r->effect == EFFECT_PQ)
        effect_as(r, EFFECT_PQ, curves, rows[0], rows[1], rows[2], rows[3], width);
    else if (r->effect == EFFECT_HLG)
        effect_as(r, EFFECT_HLG, curves, rows[0], rows[1], rows[2], rows[3], width);
    else if (r->effect == EFFECT_PREMULTIPLY)
        effect_as(r, EFFECT_PREMULTIPLY, curves, rows[0], rows[1], rows[2], rows[3], width);
    else
        effect_as(r, EFFECT_UNPREMULTIPLY, curves, rows[0], rows[1], rows[2], rows[3], width);
}

struct store_target {
    float *const *rows;
    int32_t x;
    int32_t width;
    uint8_t *const *to;
    bool streams;
};

static inline void store(const recipe *r, float *const *rows, int32_t x, int32_t width,
                         uint8_t *const *to, bool streams) {
    store_by_case(r, &(store_target){rows, x, width, to, streams}, MAX_CHANNELS);
}

#endif
