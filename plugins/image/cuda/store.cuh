// The last stage of a tile: from its inputs to the result in memory.
#include "../store_case.h"
#include "load.cuh"

#include <cuda_fp16.h>

struct store_target {
    const job *j;
    const float *curves;
    const float4 *inputs; // the lane's first slot
    int2 corner;
};

// One channel of four pixels. Only the low bytes that are stored mean anything.
KERNEL void finish_channel(const recipe &r, store_case c, int32_t channel, const pixel *pixels,
                           uint32_t *bits) {
    const float *row = r.matrix[channel];
    UNROLLED
    for (int32_t i = 0; i < 4; i++) {
        const float inputs[] = {pixels[i].r, pixels[i].g, pixels[i].b, pixels[i].a};
        float sum = row[MAX_CHANNELS];
        UNROLLED
        for (int32_t k = 0; k < c.inputs; k++)
            sum += row[k] * inputs[k];
        // Adding 2^23 leaves the whole number in the low bits.
        float level = fminf(__fmaf_rd(__saturatef(sum), r.top + 1, 0x1p23F), r.top + 0x1p23F);
        float value = (level - 0x1p23F) * r.gain[channel] + r.bias[channel];
        if (c.dtype == VP_U8)
            bits[i] = __float_as_uint(level);
        else if (c.dtype == VP_U16)
            bits[i] = __float_as_uint(level) << r.drop;
        else if (c.dtype == VP_F16)
            bits[i] = __half_as_ushort(__float2half(value));
        else
            bits[i] =
                c.dtype == VP_BF16 ? drop_bits(__float_as_uint(value), 16) : __float_as_uint(value);
    }
}

// `v` holds the elements back to back.
KERNEL void store_singly(uint8_t *to, uint4 v, int32_t bytes, int32_t count) {
#pragma unroll 1
    for (int32_t i = 0; i < min(count, 4); i++, to += bytes) {
        if (bytes == 4) {
            *reinterpret_cast<uint32_t *>(to) = v.x;
            v = {v.y, v.z, v.w};
            continue;
        }
        to[0] = v.x; // a picture's wide samples need not be aligned
        if (bytes == 2)
            to[1] = v.x >> 8;
        v = {__funnelshift_r(v.x, v.y, 8 * bytes), v.y >> 8 * bytes};
    }
}

// Stores up to four neighbouring elements of `bytes` bytes.
template <bool is_tidy> KERNEL void store_four(uint8_t *to, uint4 v, int32_t bytes, int32_t count) {
    if (bytes == 2)
        v = {pick_bytes(v.x, v.y, 0x5410), pick_bytes(v.z, v.w, 0x5410)};
    if (bytes == 1)
        v.x = pick_bytes(pick_bytes(v.x, v.y, 0x40), pick_bytes(v.z, v.w, 0x40), 0x5410);
    if (is_tidy || (count >= 4 && (reinterpret_cast<uintptr_t>(to) & (4 * bytes - 1)) == 0)) {
        if (bytes == 4)
            __stcg(reinterpret_cast<uint4 *>(to), v);
        else if (bytes == 2)
            __stcg(reinterpret_cast<uint2 *>(to), uint2{v.x, v.y});
        else
            __stcg(reinterpret_cast<uint32_t *>(to), v.x);
    } else {
        store_singly(to, v, bytes, count);
    }
}

template <bool is_tidy, int32_t channels>
KERNEL void store_interleaved(uint8_t *row, int32_t x, const uint32_t bits[][4], int32_t bytes,
                              int32_t count) {
    UNROLLED
    for (int32_t n = 0; n < 4 * channels; n += 4) {
        uint4 v = {bits[n % channels][n / channels], bits[(n + 1) % channels][(n + 1) / channels],
                   bits[(n + 2) % channels][(n + 2) / channels],
                   bits[(n + 3) % channels][(n + 3) / channels]};
        store_four<is_tidy>(row + (x * channels + n) * bytes, v, bytes, count * channels - n);
    }
}

// Mixes and stores the lane's four pixels in the upper or the lower half of the tile.
template <bool is_tidy>
KERNEL void store_half(const recipe &r, const store_target &t, store_case c, int32_t half) {
    int2 at = {t.corner.x, t.corner.y + 8 * half};
    float4 v[MAX_CHANNELS] = {};
    UNROLLED
    for (int32_t i = 0; i < c.inputs; i++)
        if (i < r.inputs)
            v[i] = t.inputs[i * INPUT_SLOTS + half * THREADS];
    pixel pixels[4] = {{v[0].x, v[1].x, v[2].x, v[3].x},
                       {v[0].y, v[1].y, v[2].y, v[3].y},
                       {v[0].z, v[1].z, v[2].z, v[3].z},
                       {v[0].w, v[1].w, v[2].w, v[3].w}};
    if (!is_tidy && r.effect != EFFECT_NONE) {
        UNROLLED
        for (int32_t i = 0; i < 4; i++)
            pixels[i] = apply_effect(&r, r.effect, t.curves, pixels[i]);
    }
    uint32_t bits[MAX_CHANNELS][4];
    UNROLLED
    for (int32_t i = 0; i < MAX_CHANNELS; i++)
        if (i < c.outputs)
            finish_channel(r, c, i, pixels, bits[i]);
    if (at.x >= r.width || at.y >= r.height)
        return;

    int32_t bytes = c.dtype >> 11;
    int32_t count = r.width - at.x;
    uint8_t *row = t.j->to[0] + (uint32_t)at.y * r.pitches[0];
    if (!c.interleaved) {
        UNROLLED
        for (int32_t i = 0; i < MAX_CHANNELS; i++)
            if (i < c.outputs)
                store_four<is_tidy>(t.j->to[i] + (uint32_t)at.y * r.pitches[i] +
                                        (uint32_t)at.x * bytes,
                                    {bits[i][0], bits[i][1], bits[i][2], bits[i][3]}, bytes, count);
    } else if (c.outputs == 2) {
        store_interleaved<is_tidy, 2>(row, at.x, bits, bytes, count);
    } else if (c.outputs == 3) {
        store_interleaved<is_tidy, 3>(row, at.x, bits, bytes, count);
    } else {
        store_interleaved<is_tidy, 4>(row, at.x, bits, bytes, count);
    }
}

// For tidy jobs, with `c` constant.
KERNEL void store_as(const recipe *r, const store_target *t, store_case c) {
    store_half<true>(*r, *t, c, 0);
    store_half<true>(*r, *t, c, 1);
}

KERNEL void store_any(const recipe &r, const store_target &t) {
#pragma unroll 1
    for (int32_t half = 0; half < 2; half++)
        store_half<false>(r, t, {r.dtype, MAX_CHANNELS, r.outputs, r.interleaved}, half);
}
