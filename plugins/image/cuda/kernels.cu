// Runs every job of a batch, whatever their sizes and formats. Warps work alone, a tile at a time.
#include "build.cuh"
#include "resample.cuh"

#include <cuda_fp16.h>

#ifndef BLOCKS
#define BLOCKS 4
#endif
#ifndef PREFETCH
#define PREFETCH 1
#endif

DEVICE reach reach_of(const uint4 *memory, table_place place, int32_t tile) {
    int2 r = __ldg(reinterpret_cast<const int2 *>(memory + place.reaches) + tile);
    return {r.x, r.y};
}

DEVICE const uint4 *weights_of(const uint4 *memory, table_place place, int32_t tile) {
    return memory + place.weights + (tile * place.steps * STEP_PIECES + threadIdx.x % 32);
}

// Asks for all of a tile's bytes at once, so that its loads do not wait for memory one by one.
DEVICE void prefetch_tile(const uint4 *memory, const device_recipe &d, const job &j, int2 tile) {
#pragma unroll 1
    for (int32_t i = 0; i < d.recipe.inputs; i++) {
        const device_input &in = d.inputs[i];
        if (in.channel > 0 || in.read == READ_UNFILTERED)
            continue;
        reach x = reach_of(memory, in.x, tile.x);
        reach y = reach_of(memory, in.y, tile.y);
        const uint8_t *data = j.from[in.plane];
        int64_t pitch = d.recipe.planes[in.plane].pitch;
#pragma unroll 1
        for (int32_t row = y.first + threadIdx.x % 32; row <= y.last; row += 32) {
#if PREFETCH == 1
#pragma unroll 1
            for (int32_t offset = x.first; offset < x.last + 64; offset += 64)
                asm volatile(
                    "prefetch.global.L2 [%0];" ::"l"(data + row * pitch + min(offset, x.last)));
#else
#pragma unroll 1
            for (int32_t offset = x.first & ~127; offset <= x.last; offset += 128)
                asm volatile("prefetch.global.L2 [%0];" ::"l"(data + row * pitch + offset));
#endif
        }
    }
}

DEVICE results make_input(const uint4 *memory, const recipe &r, const device_input &in,
                          const uint8_t *data, int2 tile, int2 corner) {
    if (in.read == READ_UNFILTERED)
        return read_unfiltered(r, in, data, corner);
    source s = {data, r.planes[in.plane].pitch, in.row_bytes, reach_of(memory, in.x, tile.x),
                reach_of(memory, in.y, tile.y)};
    s.selector = in.read == READ_ODD ? 0x7531 : 0x6420;
    s.weights = weights_of(memory, in.x, tile.x);
    s.shift = WEIGHT_BITS - r.lift;
    s.ceiling = r.ceiling;
    const uint4 *down = weights_of(memory, in.y, tile.y);
    if (in.read == READ_BYTES)
        return resample<READ_BYTES>(s, down);
    return in.read == READ_WIDE ? resample<READ_WIDE>(s, down) : resample<READ_EVEN>(s, down);
}

// The bits that are stored for one channel of four pixels.
DEVICE void finish_channel(const recipe &r, int32_t channel, const pixel *pixels, uint32_t *bits) {
    uint32_t dtype = r.dtype;
    float levels[4];
    UNROLLED
    for (int32_t i = 0; i < 4; i++)
        levels[i] = fminf(fmaxf(mix(r.matrix[channel], pixels[i]), 0), r.top);
    if (dtype == VP_U8 || dtype == VP_U16) {
        UNROLLED
        for (int32_t i = 0; i < 4; i++) // adding 2^23 leaves the whole number in the low bits
            bits[i] = (__float_as_uint(__fadd_rd(levels[i], 0x1p23F)) & 0xffff) << r.drop;
        return;
    }
    UNROLLED
    for (int32_t i = 0; i < 4; i++)
        bits[i] = __float_as_uint((__fadd_rd(levels[i], 0x1p23F) - 0x1p23F) * r.gain[channel] +
                                  r.bias[channel]);
    if (dtype == VP_F32)
        return;
    UNROLLED
    for (int32_t i = 0; i < 4; i++)
        bits[i] = dtype == VP_F16 ? __half_as_ushort(__float2half(__uint_as_float(bits[i])))
                                  : drop_bits(bits[i], 16);
}

// Stores up to four neighbouring elements of `bytes` bytes.
DEVICE void store_four(uint8_t *to, uint4 v, int32_t bytes, int32_t count) {
    if (bytes == 2)
        v = {v.x | v.y << 16, v.z | v.w << 16};
    if (bytes == 1)
        v.x = v.x | v.y << 8 | v.z << 16 | v.w << 24;
    if (count >= 4 && (reinterpret_cast<uintptr_t>(to) & (4 * bytes - 1)) == 0) {
        if (bytes == 4)
            *reinterpret_cast<uint4 *>(to) = v;
        else if (bytes == 2)
            *reinterpret_cast<uint2 *>(to) = {v.x, v.y};
        else
            *reinterpret_cast<uint32_t *>(to) = v.x;
        return;
    }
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

template <int32_t channels>
DEVICE void store_interleaved(uint8_t *row, int32_t x, const uint32_t bits[][4], int32_t bytes,
                              int32_t count) {
    UNROLLED
    for (int32_t n = 0; n < 4 * channels; n += 4) {
        uint4 v = {bits[n % channels][n / channels], bits[(n + 1) % channels][(n + 1) / channels],
                   bits[(n + 2) % channels][(n + 2) / channels],
                   bits[(n + 3) % channels][(n + 3) / channels]};
        store_four(row + (x * channels + n) * bytes, v, bytes, count * channels - n);
    }
}

// Mixes and stores four neighbouring pixels.
DEVICE void finish_pixels(const recipe &r, const job &j, const float *curves, pixel *pixels,
                          int2 at) {
    if (r.effect != EFFECT_NONE) {
        UNROLLED
        for (int32_t i = 0; i < 4; i++)
            pixels[i] = apply_effect(&r, r.effect, curves, pixels[i]);
    }
    int32_t outputs = r.outputs;
    int32_t bytes = r.dtype >> 11;
    int32_t count = r.width - at.x;
    uint32_t bits[MAX_CHANNELS][4];
    UNROLLED
    for (int32_t c = 0; c < MAX_CHANNELS; c++)
        if (c < outputs)
            finish_channel(r, c, pixels, bits[c]);
    if (!r.interleaved) {
        UNROLLED
        for (int32_t c = 0; c < MAX_CHANNELS; c++)
            if (c < outputs)
                store_four(j.to[c] + at.y * r.pitches[c] + at.x * bytes,
                           {bits[c][0], bits[c][1], bits[c][2], bits[c][3]}, bytes, count);
        return;
    }
    uint8_t *row = j.to[0] + at.y * r.pitches[0];
    if (outputs == 2)
        store_interleaved<2>(row, at.x, bits, bytes, count);
    else if (outputs == 3)
        store_interleaved<3>(row, at.x, bits, bytes, count);
    else
        store_interleaved<4>(row, at.x, bits, bytes, count);
}

DEVICE void run_tile(const run_params &p, const device_recipe &d, const job &j, int2 tile) {
    // Each thread's own: finished inputs wait here, and leave the registers to the next.
    __shared__ float4 waiting[MAX_CHANNELS][2][32 * WARPS];
    const uint4 *memory = static_cast<const uint4 *>(p.memory);
    const recipe &r = d.recipe;
    int32_t lane = threadIdx.x % 32;
    int2 corner = {tile.x * TILE + lane % 4 * 4, tile.y * TILE + lane / 4};
    int32_t inputs = r.inputs;
    if (PREFETCH)
        prefetch_tile(memory, d, j, tile);
#pragma unroll 1
    for (int32_t i = 0; i < inputs; i++) {
        const device_input in = d.inputs[i];
        results made = make_input(memory, r, in, j.from[in.plane], tile, corner);
        UNROLLED
        for (int32_t half = 0; half < 2; half++) {
            const int32_t *v = made.at[half];
            waiting[i][half][threadIdx.x] = make_float4(v[0], v[1], v[2], v[3]);
        }
    }
#pragma unroll 1
    for (int32_t half = 0; half < 2; half++, corner.y += 8) {
        if (corner.x >= r.width || corner.y >= r.height)
            break;
        float4 v[MAX_CHANNELS];
        UNROLLED
        for (int32_t i = 0; i < MAX_CHANNELS; i++)
            v[i] = i < inputs ? waiting[i][half][threadIdx.x] : float4{};
        pixel pixels[4] = {{v[0].x, v[1].x, v[2].x, v[3].x},
                           {v[0].y, v[1].y, v[2].y, v[3].y},
                           {v[0].z, v[1].z, v[2].z, v[3].z},
                           {v[0].w, v[1].w, v[2].w, v[3].w}};
        finish_pixels(r, j, p.curves, pixels, corner);
    }
    __syncwarp();
}

extern "C" __global__ void __launch_bounds__(32 * WARPS, BLOCKS)
    run_jobs(const __grid_constant__ run_params p) {
    // Every warp reads these many times over.
    __shared__ job j;
    __shared__ device_recipe d;
    const job &mine = p.more_jobs ? p.more_jobs[blockIdx.y] : p.jobs[blockIdx.y];
    const uint4 *recipe_pieces =
        static_cast<const uint4 *>(p.memory) + mine.recipe * (sizeof d / PIECE);
    static_assert(sizeof d / PIECE <= 32 * WARPS, "a thread copies one piece");
    if (threadIdx.x < sizeof d / PIECE)
        reinterpret_cast<uint4 *>(&d)[threadIdx.x] = __ldg(recipe_pieces + threadIdx.x);
    if (threadIdx.x < sizeof j / sizeof(uint64_t))
        reinterpret_cast<uint64_t *>(&j)[threadIdx.x] =
            reinterpret_cast<const uint64_t *>(&mine)[threadIdx.x];
    __syncthreads();

    // Tiles are counted down narrow columns, so that a block's share weights and edges.
    uint32_t tiles_across = divide_up(d.recipe.width, TILE);
    uint32_t tiles_down = divide_up(d.recipe.height, TILE);
    uint32_t per_block = WARPS * p.tiles_per_warp;
    // The shuffle tells the compiler that a warp's lanes take the same branches.
    uint32_t index = blockIdx.x * per_block + __shfl_sync(~0U, threadIdx.x / 32, 0);
#pragma unroll 1
    for (int32_t done = 1; index < tiles_across * tiles_down; done++, index += WARPS) {
        uint32_t column = index / (p.column_tiles * tiles_down) * p.column_tiles;
        uint32_t within = index - column * tiles_down;
        uint32_t width = min(p.column_tiles, tiles_across - column);
        run_tile(p, d, j, make_int2(column + within % width, within / width));
        if (done == p.tiles_per_warp) {
            done = 0;
            index += (gridDim.x - 1) * per_block;
        }
    }
}
