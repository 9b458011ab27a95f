// One scale of VIF, which also makes the next scale's pictures.
#pragma once

#include "block.cuh"
#include "method/vif.h"

template <int SCALE> struct vif_tile {
    static constexpr int RADIUS = VIF_MAX_RADIUS >> SCALE;
    static constexpr int COLUMNS = WIDE_TILE_WIDTH + 2 * RADIUS;
    static constexpr int ROWS = TILE_HEIGHT + 2 * RADIUS;
    uint32_t samples[ROWS][COLUMNS]; // x in the low half, y in the high
    vif_moments filtered[TILE_HEIGHT][COLUMNS];
    uint32_t shrunk[TILE_HEIGHT / 2][COLUMNS]; // as `samples`
};

// The next scale's filter, over both halves of the words around `centre`.
template <int SCALE> INLINE uint32_t vif_shrink(const uint32_t *centre, int stride) {
    uint32_t x = 0;
    uint32_t y = 0;
    UNROLLED
    for (int k = -vif_radius(SCALE + 1); k <= vif_radius(SCALE + 1); k++) {
        x += vif_tap(SCALE + 1, k) * (centre[k * stride] & 0xffff);
        y += vif_tap(SCALE + 1, k) * (centre[k * stride] >> 16);
    }
    return drop_16_bits(x) | drop_16_bits(y) << 16;
}

template <int SCALE> INLINE void vif_write_next(const kernel_params &p, vif_tile<SCALE> &t) {
    using tile = vif_tile<SCALE>;
    for_each<tile::COLUMNS, TILE_HEIGHT / 2>([&](int i, int j) {
        t.shrunk[j][i] = vif_shrink<SCALE>(&t.samples[2 * j + tile::RADIUS][i], tile::COLUMNS);
    });
    const plane_view &next_x = p.next_x[blockIdx.z];
    const plane_view &next_y = p.next_y[blockIdx.z];
    for_each<WIDE_TILE_WIDTH / 2, TILE_HEIGHT / 2>([&](int i, int j) {
        int column = (int)blockIdx.x * (WIDE_TILE_WIDTH / 2) + i;
        int row = (int)blockIdx.y * (TILE_HEIGHT / 2) + j;
        if (column >= next_x.width || row >= next_x.height)
            return;
        uint32_t both = vif_shrink<SCALE>(&t.shrunk[j][2 * i + tile::RADIUS], 1);
        ((uint16_t *)own_row(&next_x, row))[column] = (uint16_t)both;
        ((uint16_t *)own_row(&next_y, row))[column] = (uint16_t)(both >> 16);
    });
}

template <int SCALE> INLINE void vif_scale(const kernel_params &p) {
    using tile = vif_tile<SCALE>;
    constexpr int RADIUS = tile::RADIUS;
    __shared__ tile t;
    const plane_view x = p.x[blockIdx.z];
    const plane_view y = p.y[blockIdx.z];
    const int left = (int)blockIdx.x * WIDE_TILE_WIDTH;
    const int top = (int)blockIdx.y * TILE_HEIGHT;

    for_each<tile::COLUMNS, tile::ROWS>([&](int i, int j) {
        uint32_t low = folded_sample(x, left + i - RADIUS, top + j - RADIUS, REPEAT_NONE);
        uint32_t high = folded_sample(y, left + i - RADIUS, top + j - RADIUS, REPEAT_NONE);
        t.samples[j][i] = low | high << 16;
    });
    // A thread filters several rows, so that it loads and multiplies each sample once for them.
    constexpr int RUN = 4;
    for_each<tile::COLUMNS, TILE_HEIGHT / RUN>([&](int i, int j) {
        vif_sums sums[RUN] = {};
        UNROLLED
        for (int k = 0; k < RUN + 2 * RADIUS; k++) {
            uint32_t both = t.samples[j * RUN + k][i];
            vif_moments m = vif_of_samples(both & 0xffff, both >> 16);
            UNROLLED
            for (int r = 0; r < RUN; r++)
                vif_add(&sums[r], vif_tap(SCALE, k - r - RADIUS), m);
        }
        UNROLLED
        for (int r = 0; r < RUN; r++)
            t.filtered[j * RUN + r][i] = vif_round(&sums[r]);
    });
    float quotient[QUOTIENT] = {};
    for_each<WIDE_TILE_WIDTH, TILE_HEIGHT>([&](int i, int j) {
        if (left + i >= x.width || top + j >= x.height)
            return;
        vif_sums sums = {};
        UNROLLED
        for (int k = -RADIUS; k <= RADIUS; k++)
            vif_add(&sums, vif_tap(SCALE, k), t.filtered[j][i + RADIUS + k]);
        vif_pool(&sums, &p.limits, quotient);
    });
    UNROLLED
    for (int i = 0; i < QUOTIENT; i++)
        if (i <= p.limits.count)
            store_partial(p, i, 1 + p.limits.count, quotient[i]);
    if constexpr (SCALE + 1 < SCALES)
        vif_write_next(p, t);
}

KERNEL(quality_vif0) { vif_scale<0>(p); }
KERNEL(quality_vif1) { vif_scale<1>(p); }
KERNEL(quality_vif2) { vif_scale<2>(p); }
KERNEL(quality_vif3) { vif_scale<3>(p); }
