// Runs every job of a batch, whatever their sizes and formats. Warps work alone, a tile at a time.
#include "build.cuh"
#include "resample.cuh"
#include "store.cuh"

#ifndef BLOCKS
#define BLOCKS 4
#endif

KERNEL const uint4 *weights_of(const uint4 *memory, const table_place &place, int32_t tile) {
    return memory + (place.weights + tile * place.pieces + threadIdx.x % 32);
}

KERNEL reach pieces_of(const device_input &in, int32_t tile) {
    reach x = reach_of(&in.x, tile);
    return {x.first * in.pixel_bytes & -PIECE,
            (x.last * in.pixel_bytes + in.channel_byte) & -PIECE};
}

template <bool is_tidy> KERNEL void resample_by_read(int32_t read, const source &s, float4 *out) {
    if (read == READ_BYTES)
        resample<READ_BYTES, is_tidy>(s, out);
    else if (read == READ_PAIRS)
        resample<READ_PAIRS, is_tidy>(s, out);
    else
        resample<READ_WIDE, is_tidy>(s, out);
}

template <bool is_tidy>
KERNEL void make_input(const uint4 *memory, const recipe &r, const device_input &in,
                       const uint8_t *data, int2 tile, int2 corner, float4 *out) {
    if (in.read == READ_UNFILTERED)
        return read_unfiltered<is_tidy>(r, in, data, corner, out);
    const source s = {data,
                      in.pitch,
                      in.row_bytes,
                      pieces_of(in, tile.x),
                      reach_of(&in.y, tile.y),
                      weights_of(memory, in.x, tile.x),
                      weights_of(memory, in.y, tile.y),
                      WEIGHT_BITS - r.lift,
                      r.ceiling};
    if (is_tidy || is_tidy_plane(data, in.pitch))
        resample_by_read<true>(in.read, s, out);
    else
        resample_by_read<false>(in.read, s, out);
}

// With `is_shared`, the warps of the block make the tile together, an input each.
template <bool is_tidy>
KERNEL void run_tile(const launch_head &head, const device_recipe &d, const job &j, int2 tile,
                     int32_t warp, bool is_shared) {
    constexpr int32_t channels = is_tidy ? 3 : MAX_CHANNELS;
    __shared__ float4 waiting[channels * INPUT_SLOTS];
    const recipe &r = d.recipe;
    int32_t lane = threadIdx.x % 32;
    float4 *slot = waiting + (is_shared ? lane : threadIdx.x);
    int2 corner = {tile.x * TILE + lane % 4 * 4, tile.y * TILE + lane / 4};
#pragma unroll 1
    for (int32_t i = is_shared ? warp : 0; i < d.input_count; i += is_shared ? WARPS : 1) {
        const device_input &in = d.inputs[i];
        make_input<is_tidy>(static_cast<const uint4 *>(head.memory), r, in, j.from[in.plane], tile,
                            corner, slot + in.input * INPUT_SLOTS);
    }
    if (is_shared) {
        __syncthreads();
        if (warp > 0)
            return;
    }
    store_target target = {&j, head.curves, slot, corner};
    if (is_tidy)
        store_by_case(&r, &target, channels);
    else
        store_any(r, target);
    __syncwarp();
}

template <bool is_tidy>
KERNEL void run_jobs(const launch_head &head, const job *jobs, bool is_shared) {
    // Every warp reads these many times over.
    __shared__ __align__(PIECE) job j;
    __shared__ device_recipe d;
    int64_t which = head.more_jobs ? head.more_jobs[blockIdx.y].recipe : jobs[blockIdx.y].recipe;
    const uint4 *pieces = static_cast<const uint4 *>(head.memory) + which * (sizeof d / PIECE);
    UNROLLED
    for (uint32_t i = 0; i < sizeof d / PIECE; i += 32 * WARPS)
        if (i + threadIdx.x < sizeof d / PIECE)
            reinterpret_cast<uint4 *>(&d)[i + threadIdx.x] = __ldg(pieces + i + threadIdx.x);
    if (threadIdx.x == 32 * WARPS - 1)
        j = head.more_jobs ? head.more_jobs[blockIdx.y] : jobs[blockIdx.y];
    __syncthreads();

    // The shuffle tells the compiler that a warp's lanes take the same branches.
    int32_t warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    uint32_t index = is_shared ? blockIdx.x : blockIdx.x * WARPS + warp;
#pragma unroll 1
    for (; index < d.tiles; index += gridDim.x * WARPS) {
        uint32_t row = index * d.row_of_tile >> 40;
        run_tile<is_tidy>(head, d, j, make_int2(index - row * d.tiles_across, row), warp,
                          is_shared);
    }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS, BLOCKS)
    run_tidy_jobs(const __grid_constant__ many_jobs p) {
    run_jobs<true>(p.head, p.jobs, false);
}

extern "C" __global__ void __launch_bounds__(32 * WARPS, BLOCKS)
    run_few_tidy_jobs(const __grid_constant__ few_jobs p) {
    run_jobs<true>(p.head, p.jobs, p.head.shares_tiles);
}

extern "C" __global__ void __launch_bounds__(32 * WARPS, 16 / WARPS)
    run_any_jobs(const __grid_constant__ many_jobs p) {
    run_jobs<false>(p.head, p.jobs, p.head.shares_tiles);
}
