// One input of one tile, from the source's bytes to registers; build.cuh explains the order.
#include "tables.h"

#ifndef TALL
#define TALL 1
#endif
#ifndef RESIDENT
#define RESIDENT 1
#endif
#ifndef LOAD
#define LOAD "ld.global.nc.L2::256B.v4.u32"
#endif
#ifndef WLOAD
#define WLOAD "ld.global.nc.v4.u32"
#endif

// What a lane ends with: four neighbouring pixels in row lane / 4, and in the row 8 further down.
struct results {
    float at[2][4];
};

// The lane's part of 16 rows that were filtered across, for the two halves of the matrix's rows.
struct filtered {
    uint32_t high[2];
    uint32_t low[2];
};

struct source {
    const uint8_t *data;
    int64_t pitch;
    int32_t row_bytes;
    reach x; // the offsets of the first and the last piece
    reach y;
    uint32_t selector;    // takes the wanted bytes from two words
    const uint4 *weights; // across, for this tile and lane
    int32_t shift;
    int32_t ceiling;
};

// sums += weights (16 x 32) * samples (32 x 8), for the signed or the unsigned bytes of weights.
template <bool is_high> KERNEL void multiply(int32_t *sums, uint4 w, uint32_t a, uint32_t b) {
#if __CUDA_ARCH__ >= 800
#define PRODUCT(type)                                                                              \
    asm("mma.sync.aligned.m16n8k32.row.col.s32." type ".u8.s32 {%0, %1, %2, %3}, "                 \
        "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                            \
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                               \
        : "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w), "r"(a), "r"(b))
#else // Turing does a quarter of it at a time.
#define QUARTER(type, d, w, s)                                                                     \
    asm("mma.sync.aligned.m8n8k16.row.col.s32." type ".u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"     \
        : "+r"(sums[d]), "+r"(sums[(d) + 1])                                                       \
        : "r"(w), "r"(s))
#define PRODUCT(type)                                                                              \
    QUARTER(type, 0, w.x, a);                                                                      \
    QUARTER(type, 2, w.y, a);                                                                      \
    QUARTER(type, 0, w.z, b);                                                                      \
    QUARTER(type, 2, w.w, b)
#endif
    if (is_high) {
        PRODUCT("s8");
    } else {
        PRODUCT("u8");
    }
}

// Sums of products of bytes, by the power of 256 that they count for.
struct partial_sums {
    int32_t by_power[3][4];

    // `power` is 1 for the high bytes of samples.
    __device__ __forceinline__ void add(const uint4 *weights, int32_t power, uint32_t a,
                                        uint32_t b) {
        multiply<true>(by_power[power + 1], weights[0], a, b);
        multiply<false>(by_power[power], weights[1], a, b);
    }

    __device__ __forceinline__ int32_t total(int32_t i) const {
        return ((uint32_t)by_power[2][i] * 256 + by_power[1][i]) * 256 + by_power[0][i];
    }
};

// As __byte_perm, less the instruction that masks a selector.
KERNEL uint32_t pick_bytes(uint32_t a, uint32_t b, uint32_t selector) {
    uint32_t picked;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(a), "r"(b), "r"(selector));
    return picked;
}

KERNEL void load_weights(const uint4 *from, uint4 *weights) {
    UNROLLED
    for (int32_t i = 0; i < 2; i++) {
        uint4 &v = weights[i];
        asm(WLOAD " {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from + i * STEP_PIECES / 2));
    }
}

KERNEL uint4 load_plain(const uint8_t *from) {
    uint4 v;
    asm volatile(LOAD " {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(from));
    return v;
}

// Loads a piece from any address, of which only `available` bytes may exist.
KERNEL uint4 load_carefully(const uint8_t *from, uint32_t available) {
    uint32_t before = reinterpret_cast<uintptr_t>(from) % 4;
    from -= before;
    asm("" : "+l"(from)); // or the compiler keeps an address for each word in registers
    uint32_t whole = (before + available) / 4;
    uint32_t rest = 0;
    if (whole < 5) {
        UNROLLED
        for (uint32_t i = 0; i < 3; i++)
            if (i < (before + available) % 4)
                rest |= __ldg(from + 4 * whole + i) << 8 * i;
    }
    uint32_t w[5];
    UNROLLED
    for (uint32_t i = 0; i < 5; i++)
        w[i] = i < whole ? __ldg(reinterpret_cast<const uint32_t *>(from) + i) : rest;
    return {__funnelshift_r(w[0], w[1], 8 * before), __funnelshift_r(w[1], w[2], 8 * before),
            __funnelshift_r(w[2], w[3], 8 * before), __funnelshift_r(w[3], w[4], 8 * before)};
}

// One chunk of `eights` * 8 rows. Whatever lies past the tile's reach has no weight, so lanes that
// would read there read its last row or piece again.
template <bool is_tidy, int32_t eights>
KERNEL void load_chunk(const source &s, int32_t first_row, int32_t chunk, uint4 *pieces) {
    int32_t lane = threadIdx.x % 32;
    uint32_t offset = min(chunk + lane % 4 * PIECE, s.x.last);
    const uint8_t *column = s.data + offset;
    asm("" : "+l"(column)); // or the compiler keeps an address for each row in registers
    UNROLLED
    for (int32_t i = 0; i < eights; i++) {
        uint32_t row = min(first_row + 8 * i + lane / 4, s.y.last);
        pieces[i] = is_tidy ? load_plain(column + (uint64_t)row * (uint32_t)s.pitch)
                            : load_carefully(column + row * s.pitch, s.row_bytes - offset);
    }
}

// The weights of the chunk at `next`, which moves on to the following one.
template <int32_t read> KERNEL void load_chunk_weights(const uint4 *&next, uint4 *weights) {
    load_weights(next, weights);
    if (read == READ_BYTES)
        load_weights(next + STEP_PIECES, weights + 2);
    next += read == READ_BYTES ? 2 * STEP_PIECES : STEP_PIECES;
}

// The sums across for `eights` * 8 rows.
template <int32_t read, int32_t eights> struct row_sums {
    const source &s;
    const int32_t shift;
    partial_sums sums[eights] = {};

    __device__ __forceinline__ explicit row_sums(const source &from) : s(from), shift(read == READ_WIDE ? from.shift : WEIGHT_BITS - 8) {
        UNROLLED
        for (int32_t i = 0; i < 4 * eights; i++)
            sums[i / 4].by_power[0][i % 4] = 1 << shift >> 1;
    }

    __device__ __forceinline__ void add(const uint4 *pieces, const uint4 *weights) {
        UNROLLED
        for (int32_t i = 0; i < eights; i++) {
            uint4 p = pieces[i];
            if (read == READ_BYTES) {
                sums[i].add(weights, 0, p.x, p.y);
                sums[i].add(weights + 2, 0, p.z, p.w);
                continue;
            }
            sums[i].add(weights, 0, pick_bytes(p.x, p.y, s.selector), pick_bytes(p.z, p.w, s.selector));
            if (read == READ_WIDE)
                sums[i].add(weights, 1, pick_bytes(p.x, p.y, 0x7531), pick_bytes(p.z, p.w, 0x7531));
        }
    }

    // Rounds, clamps and splits into bytes.
    __device__ __forceinline__ void finish(filtered *out) const {
        int32_t ceiling = read == READ_WIDE ? s.ceiling : 255 << 8;
        UNROLLED
        for (int32_t i = 0; i < eights; i++) {
            int32_t half = i % 2;
            uint32_t samples[4];
            UNROLLED
            for (int32_t k = 0; k < 4; k++)
                samples[k] = __vimin_s32_relu(sums[i - half + k / 2].total(2 * half + k % 2) >> shift, ceiling);
            uint32_t first = pick_bytes(samples[0], samples[1], 0x5140);
            uint32_t second = pick_bytes(samples[2], samples[3], 0x5140);
            out[i / 2].low[half] = pick_bytes(first, second, 0x5410);
            out[i / 2].high[half] = pick_bytes(first, second, 0x7632);
        }
    }
};

// The sums down, which are the tile.
struct column_sums {
    int32_t totals[2][4] = {};

    // Adds 32 rows.
    __device__ __forceinline__ void add(const filtered *rows, const uint4 *weights) {
        UNROLLED
        for (int32_t half = 0; half < 2; half++) {
            partial_sums sums = {};
            UNROLLED
            for (int32_t i = 0; i < 4; i++)
                sums.by_power[0][i] = totals[half][i];
            sums.add(weights, 0, rows[0].low[half], rows[1].low[half]);
            sums.add(weights, 1, rows[0].high[half], rows[1].high[half]);
            UNROLLED
            for (int32_t i = 0; i < 4; i++)
                totals[half][i] = sums.total(i);
        }
    }

    __device__ __forceinline__ results finish() const {
        results out;
        UNROLLED
        for (int32_t i = 0; i < 8; i++)
            out.at[i % 4 / 2][i / 4 * 2 + i % 2] = totals[i / 4][i % 4] - (MIDDLE << WEIGHT_BITS);
        return out;
    }
};

// Filters `eights` * 8 rows across, with two chunks under way at a time.
template <int32_t read, bool is_tidy, int32_t eights>
KERNEL void across(const source &s, int32_t row, filtered *out) {
    row_sums<read, eights> sums(s);
    const uint4 *next = s.weights;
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

// For a tile of any reach. `down` are the weights going down, for this tile and lane.
template <int32_t read, bool is_tidy> KERNEL results resample_wide(const source &s, const uint4 *down) {
    column_sums sums;
#pragma unroll 1
    for (int32_t row = s.y.first; row <= s.y.last; row += DEPTH, down += STEP_PIECES) {
        uint4 weights[2];
        filtered rows[2] = {};
        bool is_tall = row + 16 <= s.y.last;
        // Only the simplest cases have the registers for 32 rows at once.
        constexpr bool has_room = TALL && is_tidy && read != READ_WIDE;
        if (has_room && is_tall) {
            across<read, is_tidy, 4>(s, row, rows);
        } else {
            across<read, is_tidy, 2>(s, row, rows);
            if (!has_room && is_tall)
                across<read, is_tidy, 2>(s, row + 16, rows + 1);
        }
        load_weights(down, weights);
        sums.add(rows, weights);
    }
    return sums.finish();
}

// For a tile that reaches only `chunks` across. Their weights stay in registers, and each 16 rows
// are loaded while those before them are filtered.
template <int32_t read, int32_t chunks> KERNEL results resample_narrow(const source &s, const uint4 *down) {
    uint4 pieces[2][chunks][2] = {};
    uint4 weights[chunks][4];
    auto load_rows = [&](int32_t which, int32_t row) {
        UNROLLED
        for (int32_t i = 0; i < chunks; i++)
            load_chunk<true, 2>(s, row, s.x.first + i * CHUNK, pieces[which][i]);
    };
    auto filter_rows = [&](int32_t which, filtered *out) {
        row_sums<read, 2> across(s);
        UNROLLED
        for (int32_t i = 0; i < chunks; i++)
            across.add(pieces[which][i], weights[i]);
        across.finish(out + which);
    };
    int32_t row = s.y.first;
    load_rows(0, row);
    const uint4 *next = s.weights;
    UNROLLED
    for (int32_t i = 0; i < chunks; i++)
        load_chunk_weights<read>(next, weights[i]);
    column_sums sums;
#pragma unroll 1
    do {
        bool is_tall = row + 16 <= s.y.last;
        if (is_tall)
            load_rows(1, row + 16);
        uint4 weights_down[2];
        load_weights(down, weights_down);
        filtered rows[2] = {};
        filter_rows(0, rows);
        if (row + DEPTH <= s.y.last)
            load_rows(0, row + DEPTH);
        if (is_tall)
            filter_rows(1, rows);
        sums.add(rows, weights_down);
        down += STEP_PIECES;
    } while ((row += DEPTH) <= s.y.last);
    return sums.finish();
}

template <int32_t read, bool is_tidy> KERNEL results resample(const source &s, const uint4 *down) {
    if (RESIDENT && is_tidy && s.x.last - s.x.first < CHUNK)
        return resample_narrow<read, 1>(s, down);
    if (RESIDENT == 1 && is_tidy && s.x.last - s.x.first < 2 * CHUNK)
        return resample_narrow<read, 2>(s, down);
    return resample_wide<read, is_tidy>(s, down);
}

// Four neighbouring samples from whole words.
template <int32_t pixel_bytes> KERNEL void load_words(const uint8_t *from, uint32_t channel_byte, uint32_t *samples) {
    uint32_t words[pixel_bytes + 1] = {};
    UNROLLED
    for (int32_t i = 0; i < pixel_bytes; i++)
        words[i] = __ldg(reinterpret_cast<const uint32_t *>(from) + i);
    UNROLLED
    for (int32_t k = 0; k < 4; k++) {
        int32_t at = k * pixel_bytes;
        samples[k] = pick_bytes(words[at / 4], words[at / 4 + 1], 0x10 + 0x11 * (at % 4 + channel_byte));
    }
}

// What resampling would give if it changed nothing; `corner` is the lane's first pixel.
template <bool is_tidy>
KERNEL results read_unfiltered(const recipe &r, const device_input &in, const uint8_t *data, int2 corner) {
    uint32_t x = (uint32_t)in.x.first + (is_tidy ? min(corner.x, r.width - 4) : corner.x);
    const uint8_t *rows[2];
    UNROLLED
    for (int32_t i = 0; i < 2; i++)
        rows[i] = data + ((uint32_t)in.y.first + min(corner.y + 8 * i, r.height - 1)) * in.pitch + x * in.pixel_bytes;
    uint32_t samples[2][4];
    auto take_words = [&](auto load) {
        load(rows[0], in.channel_byte, samples[0]);
        load(rows[1], in.channel_byte, samples[1]);
    };
    int32_t words = is_tidy && x % 4 == 0 ? in.pixel_bytes : 0;
    if (words == 1) {
        take_words(load_words<1>);
    } else if (words == 2) {
        take_words(load_words<2>);
    } else if (words == 3) {
        take_words(load_words<3>);
    } else if (words == 4) {
        take_words(load_words<4>);
    } else {
        int32_t last = is_tidy ? 3 : r.width - 1 - corner.x; // the lane's last pixel that exists
        UNROLLED
        for (int32_t i = 0; i < 8; i++) {
            const uint8_t *sample = rows[i / 4] + min(i % 4, last) * in.pixel_bytes + in.channel_byte;
            samples[i / 4][i % 4] = r.wide ? __ldg(sample) | __ldg(sample + 1) << 8 : __ldg(sample);
        }
    }
    uint32_t mask = r.wide ? 0xffff : 0xff;
    uint32_t most = r.ceiling >> r.lift;
    int32_t unit = 1 << (r.lift + WEIGHT_BITS);
    results out;
    UNROLLED
    for (int32_t i = 0; i < 8; i++)
        out.at[i / 4][i % 4] = (int32_t)min(samples[i / 4][i % 4] & mask, most) * unit - (MIDDLE << WEIGHT_BITS);
    return out;
}
