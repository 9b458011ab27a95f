// The arithmetic of the two passes; build.cuh explains the order of samples and outputs.
#pragma once

#include "pixels.cuh"

// How a sum across becomes a sample.
struct rounding {
    int32_t shift;
    int32_t ceiling;
};

template <bool is_wide> KERNEL rounding rounding_of(const recipe &r) {
    return {WEIGHT_BITS - (is_wide ? r.lift : 8), is_wide ? r.ceiling : 255 << 8};
}

// Sums of products of bytes, by the power of 256 that they count for.
struct partial_sums {
    int32_t by_power[3][4];

    METHOD explicit partial_sums(int32_t start = 0) : by_power{{start, start, start, start}} {}

    METHOD int32_t total(int32_t i) const {
        return ((uint32_t)by_power[2][i] * 256 + by_power[1][i]) * 256 + by_power[0][i];
    }

    // Frees two thirds of the registers.
    METHOD void fold() {
        UNROLLED
        for (int32_t i = 0; i < 4; i++) {
            by_power[0][i] = total(i);
            by_power[1][i] = by_power[2][i] = 0;
        }
    }
};

struct step_weights {
    uint4 high;
    uint4 low;
};

KERNEL step_weights load_step(const uint4 *from) {
    return {__ldg(from), __ldg(from + STEP_PIECES / 2)};
}

// The sums across for eight rows.
template <int32_t channels, bool is_wide> struct row_sums {
    static constexpr int32_t pixel_bytes = channels << is_wide;
    partial_sums sums[channels];
    const rounding how;

    METHOD explicit row_sums(rounding how) : how(how) {
        UNROLLED
        for (int32_t c = 0; c < channels; c++)
            sums[c] = partial_sums(1 << how.shift >> 1);
    }

    template <bool is_aligned> METHOD void add(const uint8_t *from, const step_weights &w) {
        using run = pixel_run<pixel_bytes>;
        const run first = run::template at<is_aligned>(from);
        const run second = run::template at<is_aligned>(from + STEP / 2 * pixel_bytes);
        UNROLLED
        for (int32_t b = 0; b < pixel_bytes; b++) {
            auto *powers = sums[b >> is_wide].by_power + (b & is_wide);
            multiply_32(powers[0], w.low, first.bytes[b], second.bytes[b]);
            multiply_32(powers[1], w.high, first.bytes[b], second.bytes[b]);
        }
    }

    METHOD void fold() {
        UNROLLED
        for (int32_t c = 0; c < channels; c++)
            sums[c].fold();
    }

    // Rounds and clamps. For each channel and each half of the matrix's rows, a word gets the low
    // bytes of the lane's two samples and then the high ones.
    METHOD void finish(uint32_t (*out)[2]) const {
        // Bytes 1 and 2 of this are a narrow sample. Shifting left relieves the busiest unit.
        auto sample = [&](int32_t c, int32_t i) {
            int32_t sum = sums[c].total(i);
            return is_wide ? __vimin_s32_relu(sum >> how.shift, how.ceiling)
                           : __vimin_s32_relu(sum * (1 << (8 - how.shift)), how.ceiling << 8);
        };
        UNROLLED
        for (int32_t n = 0; n < 2 * channels; n++)
            out[n / 2][n % 2] = pick_bytes(sample(n / 2, n % 2 * 2), sample(n / 2, n % 2 * 2 + 1),
                                           is_wide ? 0x5140 : 0x6251);
    }
};

// The sums down, which are the tile.
template <int32_t channels> struct column_sums {
    partial_sums sums[channels][2];

    METHOD column_sums() {
        UNROLLED
        for (int32_t n = 0; n < 2 * channels; n++)
            sums[n / 2][n % 2] = partial_sums(-(MIDDLE << WEIGHT_BITS));
    }

    // Adds a group: twice eight rows, as row_sums finished them.
    METHOD void add(const uint32_t (*rows)[channels][2], uint4 w, bool folds) {
        UNROLLED
        for (int32_t n = 0; n < 2 * channels; n++) {
            int32_t c = n / 2;
            int32_t half = n % 2;
            uint32_t low = pick_bytes(rows[0][c][half], rows[1][c][half], 0x5410);
            uint32_t high = pick_bytes(rows[0][c][half], rows[1][c][half], 0x7632);
            partial_sums &s = sums[c][half];
            multiply_16(s.by_power[0], {w.z, w.w}, low);
            multiply_32(s.by_power[1], w, low, high);
            multiply_16(s.by_power[2], {w.x, w.y}, high);
            if (folds)
                s.fold();
        }
    }

    // `out` is where the first channel's tile waits.
    METHOD void finish(float4 *out, int32_t input_slots, int32_t used) const {
        UNROLLED
        for (int32_t n = 0; n < 2 * channels; n++) {
            const partial_sums *s = sums[n / 2];
            int32_t i = n % 2 * 2;
            if (n < 2 || n / 2 < used)
                out[n / 2 * input_slots + n % 2 * HALF_SLOTS] =
                    make_float4(s[0].total(i), s[0].total(i + 1), s[1].total(i), s[1].total(i + 1));
        }
    }
};
