// The two passes for one tile, from the source's bytes to its inputs; build.cuh explains the order.
#include "load.cuh"

#define METHOD __device__ __forceinline__

// How many inputs a way of reading makes at once.
template <int32_t read> constexpr int32_t inputs_of = read == READ_PAIRS ? 2 : 1;

// The lane's part of 16 rows that were filtered across, for the two halves of the matrix's rows.
struct filtered {
    uint32_t high[2];
    uint32_t low[2];
};

// The weights of the chunk at `next`, which moves on to the following one.
template <int32_t read> KERNEL void load_chunk_weights(const uint4 *&next, uint4 *weights) {
    load_weights(next, weights);
    if (read == READ_BYTES)
        load_weights(next + STEP_PIECES, weights + 2);
    next += read == READ_BYTES ? 2 * STEP_PIECES : STEP_PIECES;
}

// The sums across for `eights` * 8 rows.
template <int32_t read, int32_t eights> struct row_sums {
    const int32_t shift;
    const int32_t ceiling;
    partial_sums sums[inputs_of<read>][eights] = {};

    METHOD explicit row_sums(const source &s)
        : shift(read == READ_WIDE ? s.shift : WEIGHT_BITS - 8),
          ceiling(read == READ_WIDE ? s.ceiling : 255 << 8) {
        UNROLLED
        for (int32_t i = 0; i < 4 * eights * inputs_of<read>; i++)
            sums[i / 4 / eights][i / 4 % eights].by_power[0][i % 4] = 1 << shift >> 1;
    }

    METHOD void add(const uint4 *pieces, const uint4 *weights) {
        UNROLLED
        for (int32_t i = 0; i < eights; i++) {
            uint4 p = pieces[i];
            if constexpr (read == READ_BYTES) {
                sums[0][i].add(weights, 0, p.x, p.y);
                sums[0][i].add(weights + 2, 0, p.z, p.w);
            } else { // the odd bytes are another input, or the high bytes of this one
                sums[0][i].add(weights, 0, pick_bytes(p.x, p.y, 0x6420),
                               pick_bytes(p.z, p.w, 0x6420));
                sums[read == READ_PAIRS][i].add(weights, read == READ_WIDE,
                                                pick_bytes(p.x, p.y, 0x7531),
                                                pick_bytes(p.z, p.w, 0x7531));
            }
        }
    }

    // Rounds, clamps and splits into bytes: for each 16 rows, each input.
    METHOD void finish(filtered (*out)[2]) const {
        UNROLLED
        for (int32_t n = 0; n < eights * inputs_of<read>; n++) {
            int32_t half = n % 2;
            int32_t sixteen = n % eights / 2;
            const partial_sums *rows = &sums[n / eights][2 * sixteen];
            uint32_t samples[4];
            UNROLLED
            for (int32_t k = 0; k < 4; k++)
                samples[k] =
                    __vimin_s32_relu(rows[k / 2].total(2 * half + k % 2) >> shift, ceiling);
            uint32_t first = pick_bytes(samples[0], samples[1], 0x5140);
            uint32_t second = pick_bytes(samples[2], samples[3], 0x5140);
            out[sixteen][n / eights].low[half] = pick_bytes(first, second, 0x5410);
            out[sixteen][n / eights].high[half] = pick_bytes(first, second, 0x7632);
        }
    }
};

// The sums down, which are the tile.
template <int32_t read> struct column_sums {
    int32_t totals[inputs_of<read>][2][4] = {};

    // Adds twice 16 rows.
    METHOD void add(const filtered (*rows)[2], const uint4 *weights) {
        UNROLLED
        for (int32_t n = 0; n < 2 * inputs_of<read>; n++) {
            int32_t input = n / 2;
            int32_t half = n % 2;
            partial_sums sums = {};
            UNROLLED
            for (int32_t i = 0; i < 4; i++)
                sums.by_power[0][i] = totals[input][half][i];
            sums.add(weights, 0, rows[0][input].low[half], rows[1][input].low[half]);
            sums.add(weights, 1, rows[0][input].high[half], rows[1][input].high[half]);
            UNROLLED
            for (int32_t i = 0; i < 4; i++)
                totals[input][half][i] = sums.total(i);
        }
    }

    METHOD void finish(float4 *out) const {
        UNROLLED
        for (int32_t input = 0; input < inputs_of<read>; input++) {
            float values[8];
            UNROLLED
            for (int32_t i = 0; i < 8; i++)
                values[i] = totals[input][i % 4 / 2][i / 4 * 2 + i % 2] - (MIDDLE << WEIGHT_BITS);
            put_input(out + input * INPUT_SLOTS, values);
        }
    }
};

// Filters `eights` * 8 rows across, with two chunks under way at a time.
template <int32_t read, bool is_tidy, int32_t eights>
KERNEL void across(const source &s, int32_t row, filtered (*out)[2]) {
    row_sums<read, eights> sums(s);
    const uint4 *next = s.across;
    int32_t chunk = s.x.first;
    uint4 pieces[2][eights];
    uint4 weights[4];
#pragma unroll 1
    for (; is_tidy && chunk + CHUNK <= s.x.last; chunk += 2 * CHUNK) {
        load_chunk<is_tidy, eights>(s, row, chunk, pieces[0]);
        load_chunk<is_tidy, eights>(s, row, chunk + CHUNK, pieces[1]);
        UNROLLED
        for (int32_t i = 0; i < 2; i++) {
            load_chunk_weights<read>(next, weights);
            sums.add(pieces[i], weights);
        }
    }
#pragma unroll 1
    for (; chunk <= s.x.last; chunk += CHUNK) {
        load_chunk<is_tidy, eights>(s, row, chunk, pieces[0]);
        load_chunk_weights<read>(next, weights);
        sums.add(pieces[0], weights);
    }
    sums.finish(out);
}

// For a tile of any reach.
template <int32_t read, bool is_tidy> KERNEL void resample_far(const source &s, float4 *out) {
    column_sums<read> sums;
    const uint4 *down = s.down;
#pragma unroll 1
    for (int32_t row = s.y.first; row <= s.y.last; row += DEPTH, down += STEP_PIECES) {
        uint4 weights[2];
        filtered rows[2][2] = {};
        bool is_tall = row + 16 <= s.y.last;
        // Only the simplest case has the registers for 32 rows at once.
        constexpr bool has_room = is_tidy && read == READ_BYTES;
        if (has_room && is_tall) {
            across<read, is_tidy, has_room ? 4 : 2>(s, row, rows);
        } else {
            across<read, is_tidy, 2>(s, row, rows);
            if (!has_room && is_tall)
                across<read, is_tidy, 2>(s, row + 16, rows + 1);
        }
        load_weights(down, weights);
        sums.add(rows, weights);
    }
    sums.finish(out);
}

// For a tile that reaches only `chunks` across. Their weights stay in registers, and each 16 rows
// are loaded while those before them are filtered.
template <int32_t read, int32_t chunks> KERNEL void resample_near(const source &s, float4 *out) {
    uint4 pieces[2][chunks][2] = {};
    uint4 weights[chunks][4];
    auto load_rows = [&](int32_t which, int32_t row) {
        UNROLLED
        for (int32_t i = 0; i < chunks; i++)
            load_chunk<true, 2>(s, row, s.x.first + i * CHUNK, pieces[which][i]);
    };
    auto filter_rows = [&](int32_t which, filtered(*out)[2]) {
        row_sums<read, 2> across(s);
        UNROLLED
        for (int32_t i = 0; i < chunks; i++)
            across.add(pieces[which][i], weights[i]);
        across.finish(out + which);
    };
    int32_t row = s.y.first;
    load_rows(0, row);
    const uint4 *next = s.across;
    UNROLLED
    for (int32_t i = 0; i < chunks; i++)
        load_chunk_weights<read>(next, weights[i]);
    column_sums<read> sums;
    const uint4 *down = s.down;
#pragma unroll 1
    do {
        bool is_tall = row + 16 <= s.y.last;
        if (is_tall)
            load_rows(1, row + 16);
        uint4 weights_down[2];
        load_weights(down, weights_down);
        filtered rows[2][2] = {};
        filter_rows(0, rows);
        if (row + DEPTH <= s.y.last)
            load_rows(0, row + DEPTH);
        if (is_tall)
            filter_rows(1, rows);
        sums.add(rows, weights_down);
        down += STEP_PIECES;
    } while ((row += DEPTH) <= s.y.last);
    sums.finish(out);
}

template <int32_t read, int32_t kind> KERNEL void resample_as(const source &s, float4 *out) {
    if constexpr (kind == JOBS_ANY)
        resample_far<read, false>(s, out);
    else if (kind == JOBS_NEAR || s.x.last - s.x.first < CHUNK)
        resample_near<read, 1>(s, out);
    else if (s.x.last - s.x.first < 2 * CHUNK)
        resample_near<read, 2>(s, out);
    else
        resample_far<read, true>(s, out);
}

template <int32_t kind> KERNEL void resample(int32_t read, const source &s, float4 *out) {
    if (read == READ_BYTES)
        resample_as<READ_BYTES, kind>(s, out);
    else if (read == READ_PAIRS)
        resample_as<READ_PAIRS, kind>(s, out);
    else
        resample_as<READ_WIDE, kind>(s, out);
}
