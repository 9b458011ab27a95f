// The set-up of the detail loss measure, and its last step.
#include "adm.h"

#include <stddef.h>

// Bits after the point in a level's input, and after each of its passes.
static const struct {
    int input, vertical, horizontal;
} bits[SCALES] = {{8, 7, 6}, {6, 21, 21}, {21, 20, 19}, {19, 18, 18}};

// Watson's model, for a display of 1080 lines seen from three times its height.
static const double sensitivity[SCALES][BANDS] = {
    {0.017381534, 0.017381534, 0.005890687},
    {0.031984814, 0.031984814, 0.014299067},
    {0.043372665, 0.043372665, 0.024396913},
    {0.045673410, 0.045673410, 0.031312735},
};

// libvmaf rounds the first level's, except in the denominator.
static double rounded_sensitivity(int scale, int band) {
    if (scale > 0)
        return sensitivity[scale][band];
    return band < 2 ? ldexp(36453, -21) : ldexp(49417, -23);
}

static adm_filter scaled_filter(int more_bits) {
    adm_filter filter = {{15826, 27411, 7345, -4240}, {-4240, -7345, 27411, -15826}};
    for (int k = 0; k < 4; k++) {
        filter.low[k] = ldexp(filter.low[k], more_bits - 15);
        filter.high[k] = ldexp(filter.high[k], more_bits - 15);
    }
    return filter;
}

static adm_axis plan_axis(int picture, int scale, const adm_axis *next) {
    adm_axis axis = {.size = ((picture - 1) >> (scale + 1)) + 1};
    int border = (axis.size - 5) / 10;
    axis.pooled = (span){border, axis.size - border};
    axis.masking = (span){greater(border - 1, 0), lesser(axis.pooled.end + 1, axis.size)};
    axis.computed = axis.masking;
    if (next) {
        span read = adm_inputs(next->computed);
        axis.computed.first = lesser(axis.masking.first, greater(read.first, 0));
        axis.computed.end = greater(axis.masking.end, lesser(read.end, axis.size));
    }
    return axis;
}

void adm_plan(int width, int height, adm_level levels[SCALES]) {
    for (int scale = SCALES - 1; scale >= 0; scale--) {
        adm_level *level = &levels[scale];
        bool last = scale == SCALES - 1;
        level->x = plan_axis(width, scale, last ? NULL : &level[1].x);
        level->y = plan_axis(height, scale, last ? NULL : &level[1].y);
        level->vertical = scaled_filter(bits[scale].vertical - bits[scale].input);
        level->horizontal = scaled_filter(bits[scale].horizontal - bits[scale].vertical);
        for (int band = 0; band < BANDS; band++)
            level->sensitivity[band] =
                (float)ldexp(rounded_sensitivity(scale, band), -bits[scale].horizontal);
    }
}

void adm_add_scale(const task *t, int scale, int limit, double *numerator, double *denominator) {
    span columns = plan_axis(t->x.width, scale, NULL).pooled;
    span rows = plan_axis(t->x.height, scale, NULL).pooled;
    double base = cbrt((double)length(columns) * length(rows) / 32);
    for (int band = 0; band < BANDS; band++) {
        int at = (scale * BANDS + band) * QUOTIENT;
        double unrounded = sensitivity[scale][band] / rounded_sensitivity(scale, band);
        *numerator += cbrt(t->sums[at + 1 + limit]) + base;
        *denominator += cbrt(t->sums[at]) * unrounded + base;
    }
}
