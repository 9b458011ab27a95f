// Runs every job of a batch, whatever their sizes and formats. Warps work alone, a tile at a time.
#include "build.cuh"
#include "resample.cuh"
#include "store.cuh"

// The block's job and recipe, which every warp reads many times over, and its finished inputs.
static __shared__ __align__(PIECE)
job j;
static __shared__ device_recipe d;
extern __shared__ float4 waiting[];

// Functions that several kernels call are not inlined, which more than halves the time to build.
#define SUBROUTINE static __device__ __noinline__

KERNEL const uint4 *weights_of(const uint4 *memory, const table_place &place, int32_t tile) {
    return memory + (place.weights + tile * place.pieces + threadIdx.x % 32);
}

KERNEL reach pieces_of(const device_input &in, int32_t tile) {
    reach x = reach_of(&in.x, tile);
    return {x.first * in.pixel_bytes & -PIECE,
            (x.last * in.pixel_bytes + in.channel_byte) & -PIECE};
}

// The lane's first pixel.
KERNEL int2 corner_of(int2 tile) {
    int32_t lane = threadIdx.x % 32;
    return {tile.x * TILE + lane % 4 * 4, tile.y * TILE + lane / 4};
}

template <int32_t kind>
SUBROUTINE void make_input(const uint4 *memory, int32_t which, int2 tile, int32_t slot) {
    const recipe &r = d.recipe;
    const device_input &in = d.inputs[which];
    const uint8_t *data = j.from[in.plane];
    float4 *out = waiting + in.input * INPUT_SLOTS + slot;
    if (in.read == READ_UNFILTERED)
        return read_unfiltered<kind != JOBS_ANY>(r, in, data, corner_of(tile), out);
    const source s = {data,
                      in.pitch,
                      in.row_bytes,
                      pieces_of(in, tile.x),
                      reach_of(&in.y, tile.y),
                      weights_of(memory, in.x, tile.x),
                      weights_of(memory, in.y, tile.y),
                      WEIGHT_BITS - r.lift,
                      r.ceiling};
    resample<kind>(in.read, s, out);
}

SUBROUTINE void store_tidy(int2 tile, int32_t slot) {
    const store_target target = {&j, nullptr, waiting + slot, corner_of(tile)};
    store_by_case(&d.recipe, &target, TIDY_CHANNELS);
}

// With `is_shared`, the warps of the block make the tile together, an input each.
template <int32_t kind>
KERNEL void run_tile(const launch_head &head, int2 tile, int32_t warp, bool is_shared) {
    const uint4 *memory = static_cast<const uint4 *>(head.memory);
    int32_t slot = is_shared ? threadIdx.x % 32 : threadIdx.x;
#pragma unroll 1
    for (int32_t i = is_shared ? warp : 0; i < d.input_count; i += is_shared ? WARPS : 1) {
        const device_input &in = d.inputs[i];
        if (kind == JOBS_ANY && in.read != READ_UNFILTERED &&
            is_tidy_plane(j.from[in.plane], in.pitch))
            make_input<JOBS_TIDY>(memory, i, tile, slot);
        else
            make_input<kind>(memory, i, tile, slot);
    }
    if (is_shared) {
        __syncthreads();
        if (warp > 0)
            return;
    }
    if (kind == JOBS_ANY)
        store_any(d.recipe, {&j, head.curves, waiting + slot, corner_of(tile)});
    else
        store_tidy(tile, slot);
    __syncwarp();
}

template <int32_t kind>
KERNEL void run_jobs(const launch_head &head, const job *jobs, bool is_shared) {
    int64_t which = head.more_jobs ? head.more_jobs[blockIdx.y].recipe : jobs[blockIdx.y].recipe;
    const uint4 *pieces = static_cast<const uint4 *>(head.memory) + which * (sizeof d / PIECE);
    static_assert(sizeof d / PIECE <= THREADS, "a thread copies one piece");
    if (threadIdx.x < sizeof d / PIECE)
        reinterpret_cast<uint4 *>(&d)[threadIdx.x] = __ldg(pieces + threadIdx.x);
    if (threadIdx.x == THREADS - 1)
        j = head.more_jobs ? head.more_jobs[blockIdx.y] : jobs[blockIdx.y];
    __syncthreads();

    // The shuffle tells the compiler that a warp's lanes take the same branches.
    int32_t warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    uint32_t index = is_shared ? blockIdx.x : blockIdx.x * WARPS + warp;
#pragma unroll 1
    for (; index < d.tiles; index += gridDim.x * WARPS) {
        uint32_t row = index * d.row_of_tile >> 40;
        run_tile<kind>(head, make_int2(index - row * d.tiles_across, row), warp, is_shared);
    }
}

// With little to do for each tile, it pays to give up registers for more warps.
extern "C" __global__ void __launch_bounds__(THREADS, 6)
    run_near_jobs(const __grid_constant__ many_jobs p) {
    run_jobs<JOBS_NEAR>(p.head, p.jobs, false);
}

extern "C" __global__ void __launch_bounds__(THREADS, 4)
    run_tidy_jobs(const __grid_constant__ many_jobs p) {
    run_jobs<JOBS_TIDY>(p.head, p.jobs, false);
}

extern "C" __global__ void __launch_bounds__(THREADS, 4)
    run_few_tidy_jobs(const __grid_constant__ few_jobs p) {
    run_jobs<JOBS_TIDY>(p.head, p.jobs, p.head.shares_tiles);
}

extern "C" __global__ void __launch_bounds__(THREADS, 4)
    run_any_jobs(const __grid_constant__ many_jobs p) {
    run_jobs<JOBS_ANY>(p.head, p.jobs, p.head.shares_tiles);
}
