// One input of one tile, from the source's bytes to registers; build.cuh explains the order.
#include "tables.h"

#define DEVICE static __device__ __forceinline__
#ifndef TALL
#define TALL 1
#endif
#ifndef LOAD
#define LOAD "ld.global.nc.v4.u32"
#endif

// What a lane ends with: four neighbouring pixels in row lane / 4, and in the row 8 further down.
struct results {
    int32_t at[2][4];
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
    reach x;
    reach y;
    uint32_t selector;    // takes the wanted bytes from two words
    const uint4 *weights; // across, for this tile and lane
    int32_t shift;
    int32_t ceiling;
};

// sums += weights (16 x 32) * samples (32 x 8), for the signed or the unsigned bytes of weights.
template <bool is_high> DEVICE void multiply(int32_t *sums, uint4 w, uint32_t a, uint32_t b) {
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

DEVICE void load_weights(const uint4 *from, uint4 *weights) {
    weights[0] = __ldg(from);
    weights[1] = __ldg(from + STEP_PIECES / 2);
}

DEVICE uint4 load_plain(const uint8_t *from) {
    uint4 v;
    asm volatile(LOAD " {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(from));
    return v;
}

// Loads a piece from any address, of which only `available` bytes may exist.
DEVICE uint4 load_carefully(const uint8_t *from, uint32_t available) {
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

// Filters `eights` * 8 rows across. Whatever lies past the tile's reach has no weight, so lanes
// that would read there read its last row or piece again.
template <int32_t read, bool is_plain, int32_t eights>
DEVICE void across(const source &s, int32_t first_row, filtered *out) {
    int32_t lane = threadIdx.x % 32;
    const uint8_t *rows[eights];
    UNROLLED
    for (int32_t i = 0; i < eights; i++) {
        rows[i] = s.data + (uint32_t)min(first_row + 8 * i + lane / 4, s.y.last) * s.pitch;
        asm("" : "+l"(rows[i]));
    }
    partial_sums sums[eights] = {};
    const uint4 *next = s.weights;
    UNROLLED
    for (int32_t i = 0; i < 4 * eights; i++)
        sums[i / 4].by_power[0][i % 4] = 1 << s.shift >> 1;
    int32_t chunk = s.x.first;
#pragma unroll 1
    do {
        uint32_t offset = min(chunk + lane % 4 * PIECE, s.x.last);
        asm("" : "+r"(offset)); // the compiler's own way to step it takes more registers
        uint4 pieces[eights];
        UNROLLED
        for (int32_t i = 0; i < eights; i++)
            pieces[i] = is_plain ? load_plain(rows[i] + offset)
                                 : load_carefully(rows[i] + offset, s.row_bytes - offset);
        uint4 weights[4];
        load_weights(next, weights);
        if (read == READ_BYTES)
            load_weights(next + STEP_PIECES, weights + 2);
        next += read == READ_BYTES ? 2 * STEP_PIECES : STEP_PIECES;
        UNROLLED
        for (int32_t i = 0; i < eights; i++) {
            uint4 p = pieces[i];
            if (read == READ_BYTES) {
                sums[i].add(weights, 0, p.x, p.y);
                sums[i].add(weights + 2, 0, p.z, p.w);
                continue;
            }
            sums[i].add(weights, 0, __byte_perm(p.x, p.y, s.selector),
                        __byte_perm(p.z, p.w, s.selector));
            if (read == READ_WIDE)
                sums[i].add(weights, 1, __byte_perm(p.x, p.y, 0x7531),
                            __byte_perm(p.z, p.w, 0x7531));
        }
    } while ((chunk += CHUNK) <= s.x.last);
    UNROLLED
    for (int32_t i = 0; i < eights; i += 2) {
        UNROLLED
        for (int32_t half = 0; half < 2; half++) {
            uint32_t samples[4];
            UNROLLED
            for (int32_t k = 0; k < 4; k++) {
                int32_t sum = sums[i + k / 2].total(2 * half + k % 2);
                samples[k] = __vimin_s32_relu(sum >> s.shift, s.ceiling);
            }
            uint32_t first = __byte_perm(samples[0], samples[1], 0x5140);
            uint32_t second = __byte_perm(samples[2], samples[3], 0x5140);
            out[i / 2].low[half] = __byte_perm(first, second, 0x5410);
            out[i / 2].high[half] = __byte_perm(first, second, 0x7632);
        }
    }
}

// `weights` are those going down, for this tile and lane.
template <int32_t read, bool is_plain>
DEVICE results resample_as(const source &s, const uint4 *weights) {
    results out;
    UNROLLED
    for (int32_t i = 0; i < 8; i++)
        out.at[i / 4][i % 4] = -(MIDDLE << WEIGHT_BITS);
#pragma unroll 1
    for (int32_t row = s.y.first; row <= s.y.last; row += DEPTH, weights += STEP_PIECES) {
        filtered rows[2] = {};
        bool is_tall = row + 16 <= s.y.last;
        // Only the simplest cases have the registers for 32 rows at once.
        constexpr bool has_room = TALL && is_plain && read != READ_WIDE;
        if (has_room && is_tall) {
            across<read, is_plain, 4>(s, row, rows);
        } else {
            across<read, is_plain, 2>(s, row, rows);
            if (!has_room && is_tall)
                across<read, is_plain, 2>(s, row + 16, rows + 1);
        }
        uint4 down[2];
        load_weights(weights, down);
        UNROLLED
        for (int32_t half = 0; half < 2; half++) {
            partial_sums sums = {};
            sums.add(down, 0, rows[0].low[half], rows[1].low[half]);
            sums.add(down, 1, rows[0].high[half], rows[1].high[half]);
            UNROLLED
            for (int32_t i = 0; i < 4; i++)
                out.at[i / 2][2 * half + i % 2] += (uint32_t)sums.total(i);
        }
    }
    return out;
}

template <int32_t read> DEVICE results resample(const source &s, const uint4 *weights) {
    bool is_aligned = (reinterpret_cast<uintptr_t>(s.data) | s.pitch) % PIECE == 0;
    if (is_aligned && s.x.last + PIECE <= s.row_bytes)
        return resample_as<read, true>(s, weights);
    return resample_as<read, false>(s, weights);
}

// What resampling would give if it changed nothing; `corner` is the lane's first pixel.
DEVICE results read_unfiltered(const recipe &r, const device_input &in, const uint8_t *data,
                               int2 corner) {
    const source_plane &p = r.planes[in.plane];
    int32_t wide = r.wide;
    int32_t lift = r.lift;
    int32_t ceiling = r.ceiling;
    int32_t stride = p.channels << wide;
    int32_t last = r.width - 1 - corner.x; // the lane's last pixel that exists
    data += (first_sample(&p.x) + corner.x) * stride + (in.channel << wide);
    results out;
    UNROLLED
    for (int32_t i = 0; i < 2; i++) {
        const uint8_t *row =
            data + (first_sample(&p.y) + min(corner.y + 8 * i, r.height - 1)) * p.pitch;
        uint32_t samples[4];
        if (stride == 1 && last >= 3 && reinterpret_cast<uintptr_t>(row) % 4 == 0) {
            uint32_t word = __ldg(reinterpret_cast<const uint32_t *>(row));
            UNROLLED
            for (int32_t k = 0; k < 4; k++)
                samples[k] = word >> 8 * k & 255;
        } else {
            UNROLLED
            for (int32_t k = 0; k < 4; k++) {
                const uint8_t *sample = row + min(k, last) * stride;
                samples[k] = wide ? __ldg(sample) | __ldg(sample + 1) << 8 : __ldg(sample);
            }
        }
        UNROLLED
        for (int32_t k = 0; k < 4; k++)
            out.at[i][k] =
                (min((int32_t)samples[k] << lift, ceiling) - MIDDLE) * (1 << WEIGHT_BITS);
    }
    return out;
}
