// The CUDA kernels. The arithmetic of one pixel is that of method/, which the CPU uses too.
#include "adm.cuh"
#include "method/motion.h"
#include "method/psnr.h"
#include "method/ssim.h"
#include "vif.cuh"

KERNEL(quality_psnr) {
    const plane_view x = p.x[blockIdx.z];
    const plane_view y = p.y[blockIdx.z];
    uint64_t sum = 0;
    for_each<PSNR_TILE_WIDTH, TILE_HEIGHT>([&](int i, int j) {
        i += (int)blockIdx.x * PSNR_TILE_WIDTH;
        j += (int)blockIdx.y * TILE_HEIGHT;
        if (i < x.width && j < x.height)
            sum += squared_error(sample_at(&x, i, j), sample_at(&y, i, j), psnr_depth(&x, &y));
    });
    store_partial(p, 0, 1, (double)sum);
}

KERNEL(quality_motion) {
    constexpr int COLUMNS = WIDE_TILE_WIDTH + 2 * MOTION_RADIUS;
    constexpr int ROWS = TILE_HEIGHT + 2 * MOTION_RADIUS;
    __shared__ int32_t change[ROWS][COLUMNS];
    __shared__ int32_t blurred[TILE_HEIGHT][COLUMNS];
    const plane_view x = p.x[blockIdx.z];
    const plane_view y = p.y[blockIdx.z];
    const int left = (int)blockIdx.x * WIDE_TILE_WIDTH;
    const int top = (int)blockIdx.y * TILE_HEIGHT;

    for_each<COLUMNS, ROWS>([&](int i, int j) {
        int column = left + i - MOTION_RADIUS;
        int row = top + j - MOTION_RADIUS;
        change[j][i] =
            folded_sample(x, column, row, REPEAT_NONE) - folded_sample(y, column, row, REPEAT_NONE);
    });
    for_each<COLUMNS, TILE_HEIGHT>([&](int i, int j) {
        blurred[j][i] = motion_blur(change[j][i], change[j + 1][i], change[j + 2][i],
                                    change[j + 3][i], change[j + 4][i]);
    });
    int32_t sum = 0;
    for_each<WIDE_TILE_WIDTH, TILE_HEIGHT>([&](int i, int j) {
        const int32_t *at = &blurred[j][i];
        if (left + i < x.width && top + j < x.height)
            sum += abs(motion_blur(at[0], at[1], at[2], at[3], at[4]));
    });
    store_partial(p, 0, 1, sum);
}

INLINE void ssim_shrink(const plane_view &from, const plane_view &to, int factor, int i, int j) {
    uint32_t sum = 0;
    for (int row = 0; row < factor; row++)
        for (int column = 0; column < factor; column++)
            sum += folded_sample(from, i * factor - factor / 2 + column,
                                 j * factor - factor / 2 + row, REPEAT_BOTH);
    ((uint32_t *)own_row(&to, j))[i] = sum;
}

KERNEL(quality_ssim_shrink) {
    const plane_view x = p.x[blockIdx.z];
    const plane_view y = p.y[blockIdx.z];
    for_each<TILE_WIDTH, TILE_HEIGHT>([&](int i, int j) {
        i += (int)blockIdx.x * TILE_WIDTH;
        j += (int)blockIdx.y * TILE_HEIGHT;
        if (i >= p.ssim.width || j >= p.ssim.height)
            return;
        ssim_shrink(x, p.next_x[blockIdx.z], p.ssim.factor, i, j);
        ssim_shrink(y, p.next_y[blockIdx.z], p.ssim.factor, i, j);
    });
}

KERNEL(quality_ssim) {
    constexpr int COLUMNS = TILE_WIDTH + SSIM_WINDOW - 1;
    __shared__ ssim_moments filtered[TILE_HEIGHT][COLUMNS];
    const plane_view x = p.x[blockIdx.z];
    const plane_view y = p.y[blockIdx.z];
    const int left = (int)blockIdx.x * TILE_WIDTH;
    const int top = (int)blockIdx.y * TILE_HEIGHT;

    for_each<COLUMNS, TILE_HEIGHT>([&](int i, int j) {
        if (left + i >= p.ssim.width || top + j >= p.ssim.rows)
            return;
        ssim_moments m = {};
        UNROLLED
        for (int k = 0; k < SSIM_WINDOW; k++) {
            double a = ((const uint32_t *)own_row(&x, top + j + k))[left + i] * p.ssim.unit;
            double b = ((const uint32_t *)own_row(&y, top + j + k))[left + i] * p.ssim.unit;
            ssim_add(&m, ssim_taps[k], ssim_of_samples(a, b));
        }
        filtered[j][i] = m;
    });
    double sum = 0;
    for_each<TILE_WIDTH, TILE_HEIGHT>([&](int i, int j) {
        if (left + i >= p.ssim.columns || top + j >= p.ssim.rows)
            return;
        ssim_moments m = {};
        UNROLLED
        for (int k = 0; k < SSIM_WINDOW; k++)
            ssim_add(&m, ssim_taps[k], filtered[j][i + k]);
        sum += ssim_of_window(&m);
    });
    store_partial(p, 0, 1, sum);
}

// A block for each side (x) of each quotient (y) of each task (z).
extern "C" __global__ void __launch_bounds__(THREADS) quality_total(const total_params p) {
    int64_t row = ((int64_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    double sum = 0;
    for (int64_t i = threadIdx.x; i < p.blocks; i += THREADS)
        sum += p.partials[row * p.blocks + i];
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        p.sums[blockIdx.z * p.stride + blockIdx.y * QUOTIENT + blockIdx.x] = sum;
}
