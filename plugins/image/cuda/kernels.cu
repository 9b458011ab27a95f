// Runs every job of a batch, whatever their sizes and formats. Warps work alone, a tile at a time.
#include "build.cuh"
#include "resample.cuh"
#include "store.cuh"

KERNEL const uint4 *weights_of(const uint4 *memory, const table_place &place, int32_t tile) {
    return memory + (place.weights + tile * place.pieces + threadIdx.x % 32);
}

KERNEL reach pieces_of(const device_input &in, int32_t tile) {
    reach x = reach_of(&in.x, tile);
    return {x.first * in.pixel_bytes & -PIECE,
            (x.last * in.pixel_bytes + in.channel_byte) & -PIECE};
}

template <int32_t kind>
KERNEL void make_input(const uint4 *memory, const recipe &r, const device_input &in,
                       const uint8_t *data, int2 tile, int2 corner, float4 *out) {
    if (in.read == READ_UNFILTERED)
        return read_unfiltered<kind != JOBS_ANY>(r, in, data, corner, out);
    const source s = {data,
                      in.pitch,
                      in.row_bytes,
                      pieces_of(in, tile.x),
                      reach_of(&in.y, tile.y),
                      weights_of(memory, in.x, tile.x),
                      weights_of(memory, in.y, tile.y),
                      WEIGHT_BITS - r.lift,
                      r.ceiling};
    if (kind == JOBS_ANY && is_tidy_plane(data, in.pitch))
        resample<JOBS_TIDY>(in.read, s, out);
    else
        resample<kind>(in.read, s, out);
}

// With `is_shared`, the warps of the block make the tile together, an input each.
template <int32_t kind>
KERNEL void run_tile(const launch_head &head, const device_recipe &d, const job &j, int2 tile,
                     int32_t warp, bool is_shared) {
    constexpr int32_t channels = kind == JOBS_ANY ? MAX_CHANNELS : 3;
    __shared__ float4 waiting[channels * INPUT_SLOTS];
    const recipe &r = d.recipe;
    int32_t lane = threadIdx.x % 32;
    float4 *slot = waiting + (is_shared ? lane : threadIdx.x);
    int2 corner = {tile.x * TILE + lane % 4 * 4, tile.y * TILE + lane / 4};
#pragma unroll 1
    for (int32_t i = is_shared ? warp : 0; i < d.input_count; i += is_shared ? WARPS : 1) {
        const device_input &in = d.inputs[i];
        make_input<kind>(static_cast<const uint4 *>(head.memory), r, in, j.from[in.plane], tile,
                         corner, slot + in.input * INPUT_SLOTS);
    }
    if (is_shared) {
        __syncthreads();
        if (warp > 0)
            return;
    }
    store_target target = {&j, head.curves, slot, corner};
    if (kind == JOBS_ANY)
        store_any(r, target);
    else
        store_by_case(&r, &target, channels);
    __syncwarp();
}

template <int32_t kind>
KERNEL void run_jobs(const launch_head &head, const job *jobs, bool is_shared) {
    // Every warp reads these many times over.
    __shared__ __align__(PIECE) job j;
    __shared__ device_recipe d;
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
        run_tile<kind>(head, d, j, make_int2(index - row * d.tiles_across, row), warp, is_shared);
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
