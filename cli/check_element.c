// Reading, writing and drawing the elements of an item, whatever their type.
#include "check.h"

#include <math.h>
#include <string.h>

elements elements_of(const vp_view *dense) {
    const vp_view flat = vp_as_tensor_view(dense);
    return (elements){.dtype = flat.dtype,
                      .format = dense->kind == VP_PICTURE ? dense->format : 0,
                      .each = vp_dtype_bytes(flat.dtype),
                      .count = vp_elements(&flat),
                      .data = dense->kind == VP_PICTURE ? dense->planes[0] : dense->data};
}

bool is_float(uint32_t dtype) {
    return dtype == VP_F16 || dtype == VP_BF16 || dtype == VP_F32 || dtype == VP_F64;
}

static double from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static uint16_t to_half(double value) {
    if (!isfinite(value))
        return isnan(value) ? 0x7E00 : (uint16_t)((value < 0) << 15 | 0x7C00);
    const int exponent = (int)fmax(-14, logb(value));
    const double bits = (exponent + 14) * 1024 + rint(ldexp(fabs(value), 10 - exponent));
    return (uint16_t)((value < 0) << 15 | (int)fmin(bits, 31 << 10));
}

// The machine is little-endian, so each member starts at the low bytes.
typedef union element {
    int64_t integer;
    uint32_t bits;
    uint16_t half;
    float f32;
    double f64;
} element;

double element_at(const elements *all, int64_t index) {
    element value = {0};
    memcpy(&value, all->data + index * all->each, all->each < 8 ? (size_t)all->each : 8);
    switch (all->dtype) {
    case VP_F16:
        return from_half(value.half);
    case VP_BF16:
        value.bits <<= 16;
        return value.f32;
    case VP_F32:
        return value.f32;
    case VP_F64:
        return value.f64;
    case VP_I8:
        return (int8_t)value.integer;
    case VP_I16:
        return (int16_t)value.integer;
    case VP_I32:
        return (int32_t)value.integer;
    case VP_U64:
        return (double)(uint64_t)value.integer;
    default:
        return (double)value.integer;
    }
}

void element_set(const elements *all, int64_t index, double number, int64_t integer) {
    element value = {.integer = integer};
    if (all->dtype == VP_F64)
        value.f64 = number;
    else if (all->dtype == VP_F32 || all->dtype == VP_BF16)
        value.f32 = (float)number;
    else if (all->dtype == VP_F16)
        value.half = to_half(number);
    if (all->dtype == VP_BF16)
        value.bits = (value.bits + 0x8000) >> 16;
    memcpy(all->data + index * all->each, &value, all->each < 8 ? (size_t)all->each : 8);
}

// Floats from -2 to 2, samples over their whole range, and wider integers from 0 to 99.
void elements_draw(const elements *all, uint64_t seed) {
    const int32_t depth = vp_format_depth(all->format);
    const int32_t shift = all->format & VP_FORMAT_HIGH_BITS ? 16 - depth : 0;
    for (int64_t i = 0; i < all->count; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        const int64_t bits = (int64_t)(seed >> 40);
        int64_t integer = all->each > 2 ? bits % 100 : bits;
        if (all->format)
            integer = bits % (1 << depth) << shift;
        else if (all->dtype == VP_B8)
            integer = bits & 1;
        element_set(all, i, ldexp((double)bits, -22) - 2, integer);
    }
}
