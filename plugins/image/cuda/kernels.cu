// Runs every job of a batch, whatever their sizes and formats.
#include "build.cuh"
#include "resample.cuh"
#include "stage.cuh"
#include "store.cuh"

// In tiles.
struct patch {
    int32_t x;
    int32_t y;
    int32_t across;
    int32_t down;
};

// The first pixel that a tile reads.
KERNEL int32_t origin_of(const device_plane &p, int32_t tile) {
    return reach_of(&p.x, tile).first & (p.steps ? -RUN_PIXELS : -1);
}

KERNEL void describe_columns(block_view block, patch at, int32_t plane, int32_t warp) {
    const device_plane &p = block->d.planes[plane];
    int32_t last_tile = at.x + at.across - 1;
    bool is_flipped = p.x.step < 0;
    int32_t origin = origin_of(p, is_flipped ? last_tile : at.x);
    int32_t last = reach_of(&p.x, is_flipped ? at.x : last_tile).last;
    uintptr_t data = reinterpret_cast<uintptr_t>(block->j.from[plane]);
    int32_t bytes = (last + 1 - origin) * p.pixel_bytes;
    strip_plane s = {data + origin * p.pixel_bytes, bytes};
    s.is_aligned = (data | p.pitch) % PIECE == 0 && origin % RUN_PIXELS == 0;
    s.lane_bits = min(32 - __clz((bytes + PIECE - 2) / PIECE), 5);
    if (warp == 0)
        block->strips[plane] = s;
    block->tiles[warp][plane] = {method_for(p, s, block->d.recipe.wide),
                                 (origin_of(p, at.x + warp) - origin) * p.pixel_bytes,
                                 p.x.weights + (at.x + warp) * p.steps * STEP_PIECES};
}

// Each of the first warps takes a part of this.
KERNEL void set_up(block_view block, patch at, int32_t warp) {
    const int32_t planes = block->d.recipe.plane_count;
    const int32_t lane = threadIdx.x % 32;
    static_assert(WARPS >= 4 && MAX_CHANNELS * WARPS <= 32 && MOST_TILES_DOWN == 32);
    if (warp == 0 && lane % MAX_CHANNELS < planes && lane / MAX_CHANNELS < at.across)
        describe_columns(block, at, lane % MAX_CHANNELS, lane / MAX_CHANNELS);
#pragma unroll 1
    for (int32_t i = 0; warp == 1 && i < planes; i++)
        block->rows[i][lane] = reach_of(&block->d.planes[i].y, at.y + lane);
    if (warp == 2 && lane == 0) {
        block->first_tile = at.y;
        block->has_tidy_result = is_tidy_result(block->d.recipe, block->j);
    }
    if (warp == 3 && lane < MOST_SLOTS) {
        block->filled[lane].open(32);
        block->emptied[lane].open(at.across);
    }
    __syncthreads();
}

KERNEL void tear_down(block_view block, int32_t warp) {
    __syncthreads();
    if (warp == 3 && threadIdx.x % 32 < MOST_SLOTS) {
        block->filled[threadIdx.x % 32].close();
        block->emptied[threadIdx.x % 32].close();
    }
}

KERNEL void make_tiles(block_view block, const float *curves, patch at, int32_t warp) {
    const int32_t band_tiles = block->d.band_tiles;
    const int32_t planes = block->d.recipe.plane_count;
    const bool is_tidy = block->has_tidy_result;
#pragma unroll 1
    for (int32_t tile = 0; tile < at.down; tile += band_tiles) {
        int32_t tiles = min(band_tiles, at.down - tile);
#pragma unroll 1
        for (int32_t i = 0; i < planes; i++)
            block = make_inputs(block->tiles[warp][i].method, block, {i, warp, tile, tiles});
        if (is_tidy)
            store_tidy({block, nullptr, at.x + warp, at.y + tile, tiles});
        else
            store_any({block, curves, at.x + warp, at.y + tile, tiles});
    }
}

KERNEL void load_job(block_view block, const launch_head &head, const job *jobs) {
    constexpr int32_t pieces = sizeof(device_recipe) / PIECE;
    static_assert(pieces < THREADS, "a thread copies one piece");
    const uint4 *memory = static_cast<const uint4 *>(head.memory);
    int64_t which = head.more_jobs ? head.more_jobs[blockIdx.z].recipe : jobs[blockIdx.z].recipe;
    if (threadIdx.x < pieces)
        reinterpret_cast<uint4 *>(&block->d)[threadIdx.x] =
            __ldg(memory + which * pieces + threadIdx.x);
    if (threadIdx.x == THREADS - 1) {
        block->j = head.more_jobs ? head.more_jobs[blockIdx.z] : jobs[blockIdx.z];
        block->memory = memory;
    }
    __syncthreads();
}

KERNEL void run_jobs(const launch_head &head, const job *jobs) {
    extern __shared__ block_state shared_memory[];
    // After a shuffle the compiler knows that a value is the same in every lane, and keeps it where
    // it would work it out again and again.
    const block_view block = {__shfl_sync(~0U, shared_address(shared_memory), 0)};
    const int32_t warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    load_job(block, head, jobs);

    const device_recipe &d = block->d;
    const int32_t wide = head.strip_tiles;
    const int32_t tall = head.patch_bands * d.band_tiles;
    int32_t x = blockIdx.x * wide;
    int32_t y = blockIdx.y * tall;
    if (x >= d.tiles_across || y >= d.tiles_down)
        return;
    for (;;) {
        const patch at = {x, y, min(wide, d.tiles_across - x), min(tall, d.tiles_down - y)};
        set_up(block, at, warp);
        if (warp == WARPS)
            copy_bands(block, at.down);
        else if (warp < at.across)
            make_tiles(block, head.curves, at, warp);
        if ((x += gridDim.x * wide) >= d.tiles_across) {
            x = blockIdx.x * wide;
            if ((y += gridDim.y * tall) >= d.tiles_down)
                return;
        }
        tear_down(block, warp);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    run_many_jobs(const __grid_constant__ many_jobs p) {
    run_jobs(p.head, p.jobs);
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    run_few_jobs(const __grid_constant__ few_jobs p) {
    run_jobs(p.head, p.jobs);
}
