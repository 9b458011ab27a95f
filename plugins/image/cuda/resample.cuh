// From a plane's stages to a band's inputs.
#pragma once

#include "block.cuh"
#include "sums.cuh"

// A warp's work on one plane.
struct plane_band {
    int32_t plane;
    int32_t warp;
    int32_t first_tile; // counted from the block's
    int32_t tiles;
};

// Where the lane's first pixel of the tile lies in a row of a stage.
KERNEL int32_t offset_in_row(block_view block, const plane_band &b, int32_t row) {
    const device_plane &p = block->d.planes[b.plane];
    uint32_t lead = ((uint32_t)block->strips[b.plane].data + row * (uint32_t)p.pitch) % PIECE;
    return lead + block->tiles[b.warp][b.plane].first_byte + lane_pixel() * p.pixel_bytes;
}

KERNEL const uint4 *lane_weights(block_view block, uint32_t first) {
    return block->memory + (first + threadIdx.x % 32);
}

// Filters aligned rows across, for a tile of so few steps that its weights stay in registers.
template <int32_t channels, bool is_wide, int32_t steps> struct near_filter {
    static constexpr bool lacks_registers = channels > 1 || steps + is_wide > 4;
    step_weights weights[steps];
    const rounding how;
    const int32_t pitch;
    const int32_t offset;

    METHOD near_filter(block_view block, const plane_band &b)
        : how(rounding_of<is_wide>(block->d.recipe)), pitch(block->d.planes[b.plane].stage_pitch),
          offset(lane_row() * pitch + offset_in_row(block, b, 0)) {
        const uint4 *table = lane_weights(block, block->tiles[b.warp][b.plane].weights);
        UNROLLED
        for (int32_t i = 0; i < steps; i++)
            weights[i] = load_step(table + i * STEP_PIECES);
    }

    // Filters the first group of `rows`, which starts at row `staged` in the current stage.
    METHOD void filter(block_view &block, const plane_band &, reach rows, int32_t staged,
                       uint32_t (*out)[channels][2]) const {
        UNROLLED
        for (int32_t eight = 0; eight < 2; eight++) {
            // The branch pays only where eight rows are much work.
            if (channels > 2 && eight && rows.first + 8 > rows.last)
                break;
            const uint8_t *from = block.stage() + offset + (staged + 8 * eight) * pitch;
            row_sums<channels, is_wide> sums(how);
            UNROLLED
            for (int32_t i = 0; i < steps; i++)
                sums.template add<true>(from + i * STEP * sums.pixel_bytes, weights[i]);
            sums.finish(out[eight]);
        }
    }
};

// The same for any rows and any reach.
template <int32_t channels, bool is_wide> struct far_filter {
    static constexpr bool lacks_registers = channels > 1;
    static constexpr int32_t step_bytes = STEP * channels << is_wide;

    step_weights next; // is loaded a step ahead

    METHOD far_filter(block_view block, const plane_band &b)
        : next(load_step(lane_weights(block, block->tiles[b.warp][b.plane].weights))) {}

    METHOD void filter(block_view &block, const plane_band &b, reach rows, int32_t staged,
                       uint32_t (*out)[channels][2]) {
        const device_plane &p = block->d.planes[b.plane];
        const tile_plane tile = block->tiles[b.warp][b.plane];
        const int32_t bytes = block->strips[b.plane].bytes;
        uint32_t weights = tile.weights;
        int32_t offsets[2];
        UNROLLED
        for (int32_t eight = 0; eight < 2; eight++) {
            int32_t down = 8 * eight + lane_row();
            offsets[eight] = (staged + down) * p.stage_pitch +
                             offset_in_row(block, b, rows.first + down) - tile.first_byte;
        }
        using sums_type = row_sums<channels, is_wide>;
        const rounding how = rounding_of<is_wide>(block->d.recipe);
        sums_type sums[2] = {sums_type(how), sums_type(how)};
        int32_t at = tile.first_byte;
        const int32_t end = min(at + p.steps * step_bytes, bytes);
        for (int32_t chunk = 0;; block.end_reading(), block.begin_reading()) {
            const uint8_t *from = block.stage() - chunk;
            chunk += p.chunk_bytes;
#pragma unroll 1
            for (; at < min(end, chunk); at += step_bytes) {
                const step_weights w = next;
                weights = at + step_bytes < end ? weights + STEP_PIECES : tile.weights;
                next = load_step(lane_weights(block, weights));
                UNROLLED
                for (int32_t eight = 0; eight < 2; eight++) {
                    sums[eight].template add<false>(from + offsets[eight] + at, w);
                    if (sums_type::pixel_bytes > 2)
                        sums[eight].fold();
                }
            }
            if (chunk >= bytes)
                break;
        }
        sums[0].finish(out[0]);
        sums[1].finish(out[1]);
    }
};

template <int32_t channels, typename filter_across>
SUBROUTINE block_view resample(block_view block, const plane_band b) {
    filter_across across(block, b);
    const device_plane &p = block->d.planes[b.plane];
    const reach *tile_rows = block->rows[b.plane] + b.first_tile;
    const int32_t stage_rows = p.stage_rows;
    const int32_t first_weights = stage_rows * p.stage_pitch + threadIdx.x % 32 * PIECE;
    const int32_t tile_bytes = p.groups * GROUP_PIECES * PIECE;
    int32_t stage_start = tile_rows->first;
    int32_t tile = 0;
    block.begin_reading();
#pragma unroll 1
    do {
        const reach rows = tile_rows[tile];
        int32_t down = first_weights + tile * tile_bytes;
        column_sums<channels> sums;
        int32_t row = rows.first;
#pragma unroll 1
        do {
            if (row - stage_start >= stage_rows) {
                block.end_reading();
                block.begin_reading();
                stage_start = row;
                down = first_weights;
            }
            // Whatever the stage holds past the tile's reach has no weight.
            uint32_t filtered[2][channels][2] = {};
            across.filter(block, b, {row, rows.last}, row - stage_start, filtered);
            const uint4 weights = *reinterpret_cast<const uint4 *>(block.stage() + down);
            sums.add(filtered, weights, across.lacks_registers);
            down += GROUP_PIECES * PIECE;
        } while ((row += GROUP_ROWS) <= rows.last);
        sums.finish(block.waiting(p.first_input) + tile * 2 * HALF_SLOTS, block.input_slots(),
                    p.used);
    } while (++tile < b.tiles);
    block.end_reading();
    return block;
}

// What resampling would give for one channel of a run if it changed nothing.
template <bool is_wide>
KERNEL float4 widen_run(const uint32_t *bytes, int32_t lift, uint32_t most) {
    // The last bit of this float counts for 2^WEIGHT_BITS.
    const uint32_t big = (127 + 23 + WEIGHT_BITS) << 23;
    auto value = [&](int32_t i) {
        uint32_t bits = pick_bytes(bytes[0], big, 0x7404 + 0x10 * i);
        if (is_wide) {
            uint32_t sample = pick_bytes(bytes[0], bytes[is_wide], 0x40 + 0x11 * i) & 0xffff;
            bits = big + (min(sample, most) << lift);
        }
        return __uint_as_float(bits) - __uint_as_float(big + MIDDLE);
    };
    return {value(0), value(1), value(2), value(3)};
}

// `row` has three factors and then a constant.
KERNEL float4 mix_run(float4 row, const float4 *v) {
    auto mixed = [&](float a, float b, float c) {
        return fmaf(row.z, c, fmaf(row.y, b, fmaf(row.x, a, row.w)));
    };
    return {mixed(v[0].x, v[1].x, v[2].x), mixed(v[0].y, v[1].y, v[2].y),
            mixed(v[0].z, v[1].z, v[2].z), mixed(v[0].w, v[1].w, v[2].w)};
}

// For a plane that is not resampled.
template <int32_t channels, bool is_wide>
SUBROUTINE block_view widen(block_view block, const plane_band b) {
    using run = pixel_run<(channels << is_wide)>;
    const device_plane &p = block->d.planes[b.plane];
    const int32_t first_row = block->rows[b.plane][b.first_tile].first + lane_row();
    const bool is_aligned = block->strips[b.plane].is_aligned;
    const int32_t pitch = p.stage_pitch;
    const int32_t offsets[] = {offset_in_row(block, b, first_row),
                               offset_in_row(block, b, first_row + 8) + 8 * pitch};
    const int32_t lift = is_wide ? block->d.recipe.lift : 8;
    const uint32_t most = block->d.recipe.ceiling >> lift;
    const bool is_mixed = channels >= 3 && block->d.is_mixed_early;
    const float *row = block->d.early_mix;
    const float4 mix = {row[0], row[1], row[2], row[MAX_CHANNELS]};
    const int32_t used = is_mixed ? 1 : p.used;
    const int32_t input_slots = block.input_slots();
    const uint8_t *from = block.stage() + lane_row() * pitch;
    float4 *out = block.waiting(p.first_input);
    block.begin_reading();
#pragma unroll 1
    for (int32_t tile = 0; tile < b.tiles; tile++, from += TILE * pitch) {
        run halves[2];
        UNROLLED
        for (int32_t half = 0; half < 2; half++)
            halves[half] = is_aligned ? run::template at<true>(from + offsets[half])
                                      : run::template at<false>(from + offsets[half]);
        UNROLLED
        for (int32_t half = 0; half < 2; half++) {
            float4 v[MAX_CHANNELS];
            UNROLLED
            for (int32_t c = 0; c < channels; c++)
                v[c] = widen_run<is_wide>(halves[half].bytes + (c << is_wide), lift, most);
            if (is_mixed)
                v[0] = mix_run(mix, v);
            UNROLLED
            for (int32_t c = 0; c < channels; c++)
                if (c == 0 || c < used)
                    out[c * input_slots + half * HALF_SLOTS] = v[c];
        }
        out += 2 * HALF_SLOTS;
    }
    block.end_reading();
    return block;
}

// A plane's method is a number for its kind of pixel, and one of these or a near filter's steps.
enum { WIDEN = 0, FAR = 7, METHODS_EACH };

// The most steps for which a kind of pixel has a near filter. Others are rare, or lack registers.
SHARED constexpr int32_t most_near_steps(int32_t channels, bool is_wide) {
    if (is_wide)
        return channels == 1 ? 6 : channels == 2 ? 3 : 0;
    return channels == 1 ? 6 : channels < 4 ? 4 : 0;
}

KERNEL int32_t method_for(const device_plane &p, const strip_plane &s, bool is_wide) {
    int32_t channels = p.pixel_bytes >> is_wide;
    bool is_near =
        s.is_aligned && s.bytes <= p.chunk_bytes && p.steps <= most_near_steps(channels, is_wide);
    return (2 * (channels - 1) + is_wide) * METHODS_EACH +
           (is_near || p.steps == WIDEN ? p.steps : FAR);
}

// Calls the function for `method`, which is among the `count` from `first` on.
template <int32_t first = 0, int32_t count = 2 * MAX_CHANNELS *METHODS_EACH>
KERNEL block_view make_inputs(int32_t method, block_view block, const plane_band &b) {
    constexpr int32_t channels = first / METHODS_EACH / 2 + 1;
    constexpr bool is_wide = first / METHODS_EACH % 2;
    constexpr int32_t steps = first % METHODS_EACH;
    if constexpr (steps > most_near_steps(channels, is_wide))
        return resample<channels, far_filter<channels, is_wide>>(block, b);
    else if constexpr (count > 1)
        return method & count / 2 ? make_inputs<first + count / 2, count / 2>(method, block, b)
                                  : make_inputs<first, count / 2>(method, block, b);
    else if constexpr (steps == WIDEN)
        return widen<channels, is_wide>(block, b);
    else
        return resample<channels, near_filter<channels, is_wide, steps>>(block, b);
}
