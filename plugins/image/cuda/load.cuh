// Reading the source.
#pragma once

#include "product.cuh"

// One plane, as far as one tile needs it.
struct source {
    const uint8_t *data;
    int64_t pitch;
    int32_t row_bytes;
    reach x; // the offsets of the first and the last piece
    reach y;
    const uint4 *across; // the weights, for this tile and lane
    const uint4 *down;
    int32_t shift;
    int32_t ceiling;
};

// A finished input waits in shared memory, and leaves the registers to the next. A lane has four
// neighbouring pixels in row lane / 4, and four in the row 8 further down.
KERNEL void put_input(float4 *slot, const float *v) {
    slot[0] = {v[0], v[1], v[2], v[3]};
    slot[THREADS] = {v[4], v[5], v[6], v[7]};
}

KERNEL uint4 load_piece(const uint8_t *from) {
#if __CUDA_ARCH__ >= 800 // the neighbouring tiles will want the rest of those 256 bytes
#define LOAD "ld.global.nc.L2::256B.v4.u32"
#else
#define LOAD "ld.global.nc.v4.u32"
#endif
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
        pieces[i] = is_tidy ? load_piece(column + (uint64_t)row * (uint32_t)s.pitch)
                            : load_carefully(column + row * s.pitch, s.row_bytes - offset);
    }
}

// Four neighbouring samples from whole words.
template <int32_t pixel_bytes>
KERNEL void load_words(const uint8_t *from, uint32_t channel_byte, uint32_t *samples) {
    uint32_t words[pixel_bytes + 1] = {};
    UNROLLED
    for (int32_t i = 0; i < pixel_bytes; i++)
        words[i] = __ldg(reinterpret_cast<const uint32_t *>(from) + i);
    UNROLLED
    for (int32_t k = 0; k < 4; k++) {
        int32_t at = k * pixel_bytes;
        samples[k] =
            pick_bytes(words[at / 4], words[at / 4 + 1], 0x10 + 0x11 * (at % 4 + channel_byte));
    }
}

// What resampling would give if it changed nothing; `corner` is the lane's first pixel.
template <bool is_tidy>
KERNEL void read_unfiltered(const recipe &r, const device_input &in, const uint8_t *data,
                            int2 corner, float4 *out) {
    uint32_t x = (uint32_t)in.x.first + (is_tidy ? min(corner.x, r.width - 4) : corner.x);
    const uint8_t *rows[2];
    UNROLLED
    for (int32_t i = 0; i < 2; i++)
        rows[i] = data + ((uint32_t)in.y.first + min(corner.y + 8 * i, r.height - 1)) * in.pitch +
                  x * in.pixel_bytes;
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
            const uint8_t *sample =
                rows[i / 4] + min(i % 4, last) * in.pixel_bytes + in.channel_byte;
            samples[i / 4][i % 4] = r.wide ? __ldg(sample) | __ldg(sample + 1) << 8 : __ldg(sample);
        }
    }
    uint32_t mask = r.wide ? 0xffff : 0xff;
    uint32_t most = r.ceiling >> r.lift;
    int32_t unit = 1 << (r.lift + WEIGHT_BITS);
    float values[8];
    UNROLLED
    for (int32_t i = 0; i < 8; i++)
        values[i] =
            (int32_t)min(samples[i / 4][i % 4] & mask, most) * unit - (MIDDLE << WEIGHT_BITS);
    put_input(out, values);
}
