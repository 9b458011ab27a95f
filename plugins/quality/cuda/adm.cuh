// One level of the detail loss measure. Tiles cover the level's computed positions, and each also
// works out a border of one, which masks its own.
#pragma once

#include "block.cuh"

struct adm_tile {
    static constexpr int COLUMNS = TILE_WIDTH + 2;
    static constexpr int ROWS = TILE_HEIGHT + 2;
    static constexpr int INPUTS = 2 * COLUMNS + 2;
    int32_t low[2][ROWS][INPUTS], high[2][ROWS][INPUTS]; // of x and y, after the vertical pass
    float bands[2][BANDS][ROWS][COLUMNS];                // times their sensitivity
    float impairment[ROWS][COLUMNS];
    bool aligned[ROWS][COLUMNS];
};

INLINE double adm_input(const plane_view &p, int x, int y) {
    x = fold(x, p.width, REPEAT_LAST);
    y = fold(y, p.height, REPEAT_LAST);
    if (p.bytes == sizeof(int32_t))
        return ((const int32_t *)own_row(&p, y))[x];
    return sample_at(&p, x, y) - ADM_CENTRE;
}

INLINE bool in_border(int i, int j) {
    return i == 0 || j == 0 || i > TILE_WIDTH || j > TILE_HEIGHT;
}

INLINE void adm_filter_down(const kernel_params &p, adm_tile &t, int left, int top) {
    const adm_level &level = p.level;
    const plane_view pictures[2] = {p.x[blockIdx.z], p.y[blockIdx.z]};
    for_each<adm_tile::INPUTS, adm_tile::ROWS>([&](int i, int j) {
        int x = 2 * left - 1 + i;
        int y = 2 * (top + j) - 1;
        if (!within(adm_inputs(level.x.computed), x) || !within(level.y.computed, top + j))
            return;
        UNROLLED
        for (int k = 0; k < 2; k++) {
            double a = adm_input(pictures[k], x, y);
            double b = adm_input(pictures[k], x, y + 1);
            double c = adm_input(pictures[k], x, y + 2);
            double d = adm_input(pictures[k], x, y + 3);
            t.low[k][j][i] = (int32_t)adm_apply(level.vertical.low, a, b, c, d);
            t.high[k][j][i] = (int32_t)adm_apply(level.vertical.high, a, b, c, d);
        }
    });
}

INLINE void adm_filter_across(const kernel_params &p, adm_tile &t, int left, int top) {
    const adm_level &level = p.level;
    const adm_filter &f = level.horizontal;
    for_each<adm_tile::COLUMNS, adm_tile::ROWS>([&](int i, int j) {
        if (!within(level.x.computed, left + i) || !within(level.y.computed, top + j))
            return;
        double bands[2][BANDS];
        UNROLLED
        for (int k = 0; k < 2; k++) {
            const int32_t *l = &t.low[k][j][2 * i];
            const int32_t *h = &t.high[k][j][2 * i];
            bands[k][0] = adm_apply(f.low, h[0], h[1], h[2], h[3]);
            bands[k][1] = adm_apply(f.high, l[0], l[1], l[2], l[3]);
            bands[k][2] = adm_apply(f.high, h[0], h[1], h[2], h[3]);
            UNROLLED
            for (int band = 0; band < BANDS; band++)
                t.bands[k][band][j][i] = (float)bands[k][band] * level.sensitivity[band];
            if (in_border(i, j))
                continue;
            auto *next = (int32_t *)own_row(&(k ? p.next_y : p.next_x)[blockIdx.z], top + j);
            next[left + i] = (int32_t)adm_apply(f.low, l[0], l[1], l[2], l[3]);
        }
        t.aligned[j][i] = adm_aligned(bands[0][0], bands[0][1], bands[1][0], bands[1][1]);
    });
}

INLINE float restored_at(const adm_tile &t, int band, int i, int j, float limit) {
    float gain = t.aligned[j][i] ? limit : 1;
    return adm_restored(t.bands[0][band][j][i], t.bands[1][band][j][i], gain);
}

// Sums over the pooled positions, into place `side` of each band's quotient.
template <typename Terms>
INLINE void adm_pool(const kernel_params &p, int left, int top, int side, Terms add_terms) {
    float sums[BANDS] = {};
    for_each<TILE_WIDTH, TILE_HEIGHT>([&](int i, int j) {
        if (within(p.level.x.pooled, left + i + 1) && within(p.level.y.pooled, top + j + 1))
            add_terms(i + 1, j + 1, sums);
    });
    int sides = 1 + p.limits.count;
    UNROLLED
    for (int band = 0; band < BANDS; band++)
        store_partial(p, band * sides + side, BANDS * sides, sums[band]);
}

KERNEL(quality_adm) {
    __shared__ adm_tile t;
    const adm_level &level = p.level;
    const int left = level.x.computed.first + (int)blockIdx.x * TILE_WIDTH - 1;
    const int top = level.y.computed.first + (int)blockIdx.y * TILE_HEIGHT - 1;
    adm_filter_down(p, t, left, top);
    adm_filter_across(p, t, left, top);

    adm_pool(p, left, top, 0, [&](int i, int j, float *sums) {
        UNROLLED
        for (int band = 0; band < BANDS; band++)
            sums[band] += adm_visible(t.bands[0][band][j][i], 0);
    });
    for (int at = 0; at < p.limits.count; at++) {
        const float limit = p.limits.value[at];
        for_each<adm_tile::COLUMNS, adm_tile::ROWS>([&](int i, int j) {
            if (!within(level.x.masking, left + i) || !within(level.y.masking, top + j))
                return;
            float sum = 0;
            UNROLLED
            for (int band = 0; band < BANDS; band++)
                sum += fabsf(t.bands[1][band][j][i] - restored_at(t, band, i, j, limit));
            t.impairment[j][i] = sum;
        });
        adm_pool(p, left, top, 1 + at, [&](int i, int j, float *sums) {
            float block = 0;
            UNROLLED
            for (int k = 0; k < 9; k++) {
                int row = fold(top + j + k / 3 - 1, level.y.size, REPEAT_LAST) - top;
                int column = fold(left + i + k % 3 - 1, level.x.size, REPEAT_LAST) - left;
                block += t.impairment[row][column];
            }
            float threshold = adm_threshold(block, t.impairment[j][i]);
            UNROLLED
            for (int band = 0; band < BANDS; band++)
                sums[band] += adm_visible(restored_at(t, band, i, j, limit), threshold);
        });
    }
}
