// The detail loss measure, at one position of a wavelet level. Coefficients are whole numbers,
// rounded where libvmaf rounds them; a double holds their sums exactly, so every device sees the
// same ones.
#ifndef QUALITY_ADM_H
#define QUALITY_ADM_H

#include "task.h"

#define ADM_CENTRE 32768 // taken from each sample first

// From `first` up to but excluding `end`.
typedef struct span {
    int32_t first, end;
} span;

typedef struct adm_axis {
    int32_t size;  // of the level's bands
    span pooled;   // leaves out a tenth at either end
    span masking;  // with the neighbours that mask those
    span computed; // with what the next level reads
} adm_axis;

// Daubechies' four taps, scaled so that the pass keeps the right number of bits.
typedef struct adm_filter {
    double low[4], high[4];
} adm_filter;

typedef struct adm_level {
    adm_axis x, y;
    adm_filter vertical, horizontal;
    // The eye's sensitivity to one unit of each band: horizontal, vertical and diagonal.
    float sensitivity[BANDS];
} adm_level;

#ifdef __cplusplus
extern "C" {
#endif
void adm_plan(int width, int height, adm_level levels[SCALES]);

// Adds one level's share of the feature, from a task's sums, for the gain limit at `limit`.
void adm_add_scale(const task *t, int scale, int limit, double *numerator, double *denominator);
#ifdef __cplusplus
}
#endif

INLINE int length(span s) { return s.end - s.first; }
INLINE bool within(span s, int i) { return i >= s.first && i < s.end; }

// The inputs that some outputs read, before folding: output i reads from 2i - 1 to 2i + 2.
INLINE span adm_inputs(span outputs) {
    span inputs = {2 * outputs.first - 1, 2 * outputs.end + 1};
    return inputs;
}

INLINE double adm_apply(const double *taps, double a, double b, double c, double d) {
    return floor(0.5 + taps[0] * a + taps[1] * b + taps[2] * c + taps[3] * d);
}

// Whether the reference's (horizontal, vertical) vector and the distorted one lie within a degree.
// This switches the score sharply, so the roundings to float are part of the method.
INLINE bool adm_aligned(double xh, double xv, double yh, double yv) {
    const double cos_squared = 16772106.0 / (1 << 24);
    double dot = (float)(xh * yh + xv * yv);
    double x_squared = (float)(xh * xh + xv * xv);
    double y_squared = (float)(yh * yh + yv * yv);
    return dot * fabs(dot) >= cos_squared * x_squared * y_squared;
}

// How much of the distorted coefficient `y` is the reference's detail `x`, amplified by at most
// `gain`: the middle one of 0, gain * x and y. The rest is an impairment, which masks detail.
INLINE float adm_restored(float x, float y, float gain) {
    float most = gain * x;
    return greater_f(lesser_f(most, y), lesser_f(greater_f(most, y), 0));
}

// `block` sums the impairments over 3 x 3 positions, among them `centre`.
INLINE float adm_threshold(float block, float centre) { return (block + centre) * (1.0F / 30); }

INLINE float adm_visible(float detail, float threshold) {
    float excess = greater_f(fabsf(detail) - threshold, 0);
    return excess * excess * excess;
}

#endif
