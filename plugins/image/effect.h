// What is done to a pixel that no matrix can do: tone mapping, and premultiplying by alpha.
#ifndef IMAGE_EFFECT_H
#define IMAGE_EFFECT_H

#include "recipe.h"

#include <math.h>

// Each curve is sampled at CURVE_STEPS + 1 points from 0 to 1, and once more beyond.
#define CURVE_STEPS 1024
#define CURVE_POINTS (CURVE_STEPS + 2)

// Light is relative to the HDR peak until `compress`, and then to SDR white. The curves of light
// take its square root, which gives the shadows their share of the points.
enum {
    CURVE_PQ,       // signal to display light
    CURVE_HLG,      // signal to scene light
    CURVE_HLG_GAIN, // scene luminance to the factor that gives display light
    CURVE_COMPRESS, // the brightest component to the factor that brings it into SDR's range
    CURVE_ENCODE,   // light to SDR signal
    CURVE_COUNT
};

// CURVE_COUNT * CURVE_POINTS values, which live as long as the process.
const float *tone_curves(void);

typedef struct pixel {
    float r, g, b, a;
} pixel;

SHARED float saturate_unit(float x) { return fminf(fmaxf(x, 0), 1); }

// `x` is from 0 to 1.
SHARED float curve(const float *curves, int32_t which, float x) {
    float place = x * CURVE_STEPS;
    int32_t below = (int32_t)place;
    int32_t at = which * CURVE_POINTS + below;
    return curves[at] + (place - (float)below) * (curves[at + 1] - curves[at]);
}

SHARED float curve_of_light(const float *curves, int32_t which, float light) {
    return curve(curves, which, sqrtf(saturate_unit(light)));
}

// BT.2100 signals to BT.709 ones; docs/image.md describes the method.
SHARED pixel tone_map(const float *curves, int32_t effect, const float m[3][3], pixel p) {
    int32_t decode = effect == EFFECT_PQ ? CURVE_PQ : CURVE_HLG;
    float r = curve(curves, decode, saturate_unit(p.r));
    float g = curve(curves, decode, saturate_unit(p.g));
    float b = curve(curves, decode, saturate_unit(p.b));
    pixel light = {m[0][0] * r + m[0][1] * g + m[0][2] * b, m[1][0] * r + m[1][1] * g + m[1][2] * b,
                   m[2][0] * r + m[2][1] * g + m[2][2] * b, 0};
    float luminance = 0.2126F * light.r + 0.7152F * light.g + 0.0722F * light.b;
    float gain = effect == EFFECT_HLG ? curve_of_light(curves, CURVE_HLG_GAIN, luminance) : 1;
    gain *= curve_of_light(curves, CURVE_COMPRESS, gain * fmaxf(r, fmaxf(g, b)));
    p.r = curve_of_light(curves, CURVE_ENCODE, gain * light.r);
    p.g = curve_of_light(curves, CURVE_ENCODE, gain * light.g);
    p.b = curve_of_light(curves, CURVE_ENCODE, gain * light.b);
    return p;
}

SHARED float mix(const float *row, pixel p) {
    return row[MAX_CHANNELS] + row[0] * p.r + row[1] * p.g + row[2] * p.b + row[3] * p.a;
}

// Takes a job's inputs, with 0 for those that it lacks, to what its matrix is given.
SHARED pixel apply_effect(const recipe *r, int32_t effect, const float *curves, pixel in) {
    pixel p = {mix(r->before_effect[0], in), mix(r->before_effect[1], in),
               mix(r->before_effect[2], in), mix(r->before_effect[3], in)};
    if (effect == EFFECT_PQ || effect == EFFECT_HLG)
        return tone_map(curves, effect, r->to_bt709, p);
    float alpha = saturate_unit(p.a);
    float factor = effect == EFFECT_PREMULTIPLY ? alpha : 1 / fmaxf(alpha, 0.5F / 255);
    p.r *= factor;
    p.g *= factor;
    p.b *= factor;
    return p;
}

#endif
