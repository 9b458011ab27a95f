// The filters: which samples make an output, and their weights. They follow Pillow's definition.
#ifndef IMAGE_TAPS_H
#define IMAGE_TAPS_H

#include "recipe.h"

#include <math.h>

// The samples of one output, and the state of a walk over their weights.
typedef struct taps {
    int32_t first;
    int32_t count;
    int32_t filter;
    int32_t given; // the sum of the weights so far
    double at;     // the first sample's distance from the centre, in the filter's units
    double stride;
    double scale;
    double sum;
} taps;

SHARED double filter_value(int32_t kind, double distance) {
    double x = fabs(distance);
    if (x >= kind) // a filter's number is also its radius
        return kind == FILTER_NEAREST ? 1 : 0;
    if (kind == FILTER_BILINEAR)
        return 1 - x;
    if (kind == FILTER_BICUBIC)
        return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
    // sin(3t) = 3 sin(t) - 4 sin(t)^3 saves one of the two sines.
    double angle = x * (M_PI / 3);
    double sine = sin(angle);
    return x < 1e-9 ? 1 : sine * sine * (3 - 4 * sine * sine) / (3 * angle * angle);
}

SHARED double filter_width(const axis *a) { return a->antialias && a->step > 1 ? a->step : 1; }

// No output has more taps than this.
SHARED int32_t most_taps(const axis *a) {
    return smaller((int32_t)(2 * a->filter * filter_width(a)) + 2, a->high - a->low);
}

// Pillow finds a centre by adding up steps, and its rounding errors decide between two samples
// that are equally near. Following it takes quadratic time, so that stops past 8K.
SHARED double nearest_centre(const axis *a, int32_t index, double centre) {
    int is_tie = fabs(centre - floor(centre + 0.5)) < 1e-6;
    int adds_exactly = a->step * 65536 == floor(a->step * 65536);
    if (!is_tie || adds_exactly || index > 8192)
        return centre;
    double sum = a->step / 2;
    for (int32_t i = 0; i < index; i++)
        sum += a->step;
    return floor(sum) + a->start;
}

// Finds the samples of output `i`.
SHARED taps find_taps(const axis *a, int32_t i) {
    int32_t index = a->skip + (a->flip ? a->count - 1 - i : i);
    double centre = a->start + (index + 0.5) * a->step;
    // Chroma that is sited to one side does not reach the picture's other edge.
    centre = centre < a->low ? a->low : centre;
    centre = centre > a->high ? a->high : centre;

    taps t = {0, 1, a->filter, 0, 0, 0, 0, 0};
    if (a->filter == FILTER_NEAREST) {
        t.first = larger(smaller((int32_t)nearest_centre(a, index, centre), a->high - 1), a->low);
        return t;
    }
    double width = filter_width(a);
    double radius = a->filter * width;
    t.first = larger((int32_t)(centre - radius + 0.5), a->low);
    t.count = smaller((int32_t)(centre + radius + 0.5), a->high) - t.first;
    t.stride = 1 / width;
    t.at = (t.first + 0.5 - centre) * t.stride;
    return t;
}

SHARED void begin_weights(taps *t) {
    double total = 0;
    for (int32_t k = 0; k < t->count; k++)
        total += filter_value(t->filter, t->at + k * t->stride);
    t->scale = (1 << WEIGHT_BITS) / total;
}

// The weight of tap `k`, for k = 0, 1, 2... Rounding the running sum, not each weight, makes them
// add up to exactly one, and keeps the errors of a long filter from piling up.
SHARED int32_t next_weight(taps *t, int32_t k) {
    const int32_t offset = 1 << WEIGHT_BITS; // keeps the sum positive, so that the cast rounds down
    t->sum += filter_value(t->filter, t->at + k * t->stride);
    int32_t before = t->given;
    t->given = (int32_t)(t->sum * t->scale + (offset + 0.500001)) - offset;
    return t->given - before;
}

#endif
