// From the finished inputs of a band to the result in memory.
#pragma once

#include "../store_case.h"
#include "block.cuh"

#include <cuda_fp16.h>

#define TIDY_CHANNELS 3

struct store_target {
    block_view block;
    const float *curves;
    int32_t tile_x;
    int32_t tile_y;
    int32_t tiles; // down from there
};

KERNEL int32_t element_bytes(uint32_t dtype) { return dtype >> 11; }

// The numbers of a recipe that every pixel needs.
struct mixer {
    float matrix[MAX_CHANNELS][MAX_CHANNELS + 1];
    float gain[MAX_CHANNELS];
    float bias[MAX_CHANNELS];
    float top;
    int32_t drop;

    METHOD explicit mixer(const recipe &r) : top(r.top), drop(r.drop) {
        UNROLLED
        for (int32_t i = 0; i < MAX_CHANNELS; i++) {
            UNROLLED
            for (int32_t k = 0; k <= MAX_CHANNELS; k++)
                matrix[i][k] = r.matrix[i][k];
            gain[i] = r.gain[i];
            bias[i] = r.bias[i];
        }
    }
};

// One channel of four pixels. Only the low bytes that are stored mean anything.
KERNEL void finish_channel(const mixer &r, store_case c, int32_t channel, const pixel *pixels,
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

KERNEL uint32_t pack_bytes(uint4 v) {
    return pick_bytes(pick_bytes(v.x, v.y, 0x40), pick_bytes(v.z, v.w, 0x40), 0x5410);
}

// Stores up to four neighbouring elements of `bytes` bytes.
template <bool is_tidy> KERNEL void store_four(uint8_t *to, uint4 v, int32_t bytes, int32_t count) {
    if (bytes == 2)
        v = {pick_bytes(v.x, v.y, 0x5410), pick_bytes(v.z, v.w, 0x5410)};
    if (bytes == 1)
        v.x = pack_bytes(v);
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
KERNEL void store_interleaved(uint8_t *to, const uint32_t bits[][4], int32_t bytes, int32_t count) {
    UNROLLED
    for (int32_t n = 0; n < 4 * channels; n += 4) {
        uint4 v = {bits[n % channels][n / channels], bits[(n + 1) % channels][(n + 1) / channels],
                   bits[(n + 2) % channels][(n + 2) / channels],
                   bits[(n + 3) % channels][(n + 3) / channels]};
        store_four<is_tidy>(to + n * bytes, v, bytes, count * channels - n);
    }
}

// Four lanes have 48 bytes of a row, which three of them store as whole pieces. Stores of single
// words would each write to every sector.
KERNEL void store_triples(uint8_t *to, const uint32_t bits[][4], bool exists) {
    uint32_t own[3];
    uint32_t next[3];
    UNROLLED
    for (int32_t i = 0; i < 3; i++) {
        auto byte = [&](int32_t k) { return bits[(4 * i + k) % 3][(4 * i + k) / 3]; };
        own[i] = pack_bytes({byte(0), byte(1), byte(2), byte(3)});
        next[i] = __shfl_down_sync(~0U, own[i], 1);
    }
    int32_t lane = threadIdx.x % 4;
    auto choose = [&](uint32_t a, uint32_t b, uint32_t c) {
        return lane == 0 ? a : lane == 1 ? b : c;
    };
    uint4 piece = {choose(own[0], own[1], own[2]), choose(own[1], own[2], next[0]),
                   choose(own[2], next[0], next[1]), choose(next[0], next[1], next[2])};
    if (lane < 3 && exists)
        __stcg(reinterpret_cast<uint4 *>(to + 4 * lane), piece);
}

// Stores up to `count` of the lane's four pixels.
template <bool is_tidy>
KERNEL void store_pixels(uint8_t *const *to, const uint32_t bits[][4], store_case c,
                         int32_t count) {
    const int32_t bytes = element_bytes(c.dtype);
    if (!c.interleaved) {
        UNROLLED
        for (int32_t i = 0; i < MAX_CHANNELS; i++)
            if (i < c.outputs)
                store_four<is_tidy>(to[i], {bits[i][0], bits[i][1], bits[i][2], bits[i][3]}, bytes,
                                    count);
    } else if (c.outputs == 2) {
        store_interleaved<is_tidy, 2>(to[0], bits, bytes, count);
    } else if (c.outputs == 3) {
        store_interleaved<is_tidy, 3>(to[0], bits, bytes, count);
    } else {
        store_interleaved<is_tidy, 4>(to[0], bits, bytes, count);
    }
}

// Mixes and stores the lane's four pixels in each half of each tile.
template <bool is_tidy>
KERNEL void store_halves(const recipe &r, const store_target &t, store_case c) {
    const job &j = t.block->j;
    const int2 corner = {t.tile_x * TILE + lane_pixel(), t.tile_y * TILE + lane_row()};
    const mixer kept(r);
    const int32_t inputs = r.inputs;
    const int32_t input_slots = t.block.input_slots();
    const int32_t count = r.width - corner.x;
    const bool has_triples =
        is_tidy && c.dtype == VP_U8 && c.interleaved && c.outputs == 3 &&
        (reinterpret_cast<uintptr_t>(j.to[0]) | r.pitches[0] | r.width) % PIECE == 0;
    const uint32_t pixel_bytes = element_bytes(c.dtype) * (c.interleaved ? c.outputs : 1);
    uint8_t *to[MAX_CHANNELS];
    int64_t steps[MAX_CHANNELS];
    UNROLLED
    for (int32_t i = 0; i < MAX_CHANNELS; i++) {
        to[i] = j.to[i] + (uint32_t)corner.y * r.pitches[i] + corner.x * pixel_bytes;
        steps[i] = 8 * r.pitches[i];
    }
    const float4 *waiting = t.block.waiting(0);
    float4 v[MAX_CHANNELS] = {};
    int32_t rows_left = count > 0 ? r.height - corner.y : 0;
#pragma unroll 1
    for (int32_t halves = 2 * t.tiles; halves > 0; halves--) {
        if (!is_tidy) // there are too few registers to keep all of the recipe
            asm volatile("" ::: "memory");
        UNROLLED
        for (int32_t i = 0; i < c.inputs; i++)
            if (i < inputs)
                v[i] = waiting[i * input_slots];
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
                finish_channel(is_tidy ? kept : mixer(r), c, i, pixels, bits[i]);
        if (has_triples)
            store_triples(to[0], bits, rows_left > 0);
        else if (rows_left > 0)
            store_pixels<is_tidy>(to, bits, c, count);
        UNROLLED
        for (int32_t i = 0; i < MAX_CHANNELS; i++)
            to[i] += steps[i];
        waiting += HALF_SLOTS;
        rows_left -= 8;
    }
}

// For tidy results, with `c` constant.
KERNEL void store_as(const recipe *r, const store_target *t, store_case c) {
    store_halves<true>(*r, *t, c);
}

// Whether every lane can store its four elements at once, and there is no effect.
KERNEL bool is_tidy_result(const recipe &r, const job &j) {
    uint32_t bits = 0;
    UNROLLED
    for (int32_t i = 0; i < MAX_CHANNELS; i++)
        bits |= reinterpret_cast<uintptr_t>(j.to[i]) | r.pitches[i];
    return (bits & (4 * element_bytes(r.dtype) - 1)) == 0 && r.width % 4 == 0 &&
           r.outputs <= TIDY_CHANNELS && r.effect == EFFECT_NONE;
}

SUBROUTINE void store_tidy(const store_target target) {
    store_by_case(&target.block->d.recipe, &target, TIDY_CHANNELS);
}

SUBROUTINE void store_any(const store_target target) {
    const recipe &r = target.block->d.recipe;
    store_halves<false>(r, target, {r.dtype, MAX_CHANNELS, r.outputs, r.interleaved});
}
