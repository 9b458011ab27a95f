// What the kernels share. Each works in steps, whose items the block's threads divide among them,
// so the same code is right with one thread to a block; that is how it is tested without a GPU.
#pragma once

#include "params.h"

#define KERNEL(name)                                                                               \
    extern "C" __global__ void __launch_bounds__(THREADS)                                          \
        name(const __grid_constant__ kernel_params p)

// Calls step(column, row) for every place of a rectangle, and waits for the whole block.
template <int WIDTH, int HEIGHT, typename Step> INLINE void for_each(Step step) {
    for (int i = (int)threadIdx.x; i < WIDTH * HEIGHT; i += THREADS)
        step(i % WIDTH, i / WIDTH);
    __syncthreads();
}

// Folds as `rule` says, and keeps inside the plane even where a tile reaches far past it.
INLINE int fold_far(int i, int n, folding rule) { return greater(fold(i, n, rule), 0); }

INLINE uint16_t folded_sample(const plane_view &p, int x, int y, folding rule) {
    return sample_at(&p, fold_far(x, p.width, rule), fold_far(y, p.height, rule));
}

// The sum over the block's threads, in thread 0.
INLINE double block_sum(double value) {
#if THREADS > 1
    __shared__ double of_warps[THREADS / 32];
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down_sync(~0U, value, distance);
    if (threadIdx.x % 32 == 0)
        of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    for (int warp = 1; threadIdx.x == 0 && warp < THREADS / 32; warp++)
        value += of_warps[warp];
    __syncthreads();
#endif
    return value;
}

// Records the block's part of one of the kernel's `count` sums.
INLINE void store_partial(const kernel_params &p, int sum, int count, double value) {
    value = block_sum(value);
    int64_t row = ((int64_t)blockIdx.z * count + sum) * gridDim.y + blockIdx.y;
    if (threadIdx.x == 0)
        p.partials[row * gridDim.x + blockIdx.x] = value;
}
