// The SIMD kernels, for any width of vector. The includer gives LANES, the types `ints` and
// `floats`, and the few operations that differ between instruction sets.
#ifndef IMAGE_CPU_VECTOR_H
#define IMAGE_CPU_VECTOR_H

#include "loops.h"

#define HALF (LANES / 2)
#define PER_BAND (BAND / LANES) // vectors in a column_pair

SHARED ints load(const void *from) {
    ints v;
    memcpy(&v, from, sizeof v);
    return v;
}

SHARED void save(void *to, ints v) { memcpy(to, &v, sizeof v); }
SHARED ints splat(int32_t value) { return (ints){0} + value; }
SHARED floats splat_float(float value) { return value - (floats){0}; }

SHARED ints splat_pair(const int16_t *pair) {
    int32_t both;
    memcpy(&both, pair, sizeof both);
    return splat(both);
}

// Transposes LANES rows of HALF lanes. Vector i starts with the rows `half_row(i)` and 4 further on
// as its halves, so that the loads do part of the shuffling.
SHARED int32_t half_row(int32_t i) { return i / 4 * 8 + i % 4; }

SHARED void transpose(ints *v) {
    UNROLLED
    for (int32_t i = 0; i < HALF; i += 4) {
        ints low[2] = {zip_low(v[i], v[i + 2]), zip_low(v[i + 1], v[i + 3])};
        ints high[2] = {zip_high(v[i], v[i + 2]), zip_high(v[i + 1], v[i + 3])};
        v[i] = zip_low(low[0], low[1]);
        v[i + 1] = zip_high(low[0], low[1]);
        v[i + 2] = zip_low(high[0], high[1]);
        v[i + 3] = zip_high(high[0], high[1]);
    }
    exchange_blocks(v);
}

// A lane of a column_pair holds both samples of one row. Rows are dealt to two vectors by fours,
// since that is how `pack` takes them back.
SHARED int32_t row_of(int32_t vector, int32_t lane) {
    return vector / 2 * 2 * LANES + vector % 2 * 4 + lane / 4 * 8 + lane % 4;
}

// For each kind of sample, the byte shuffle that brings each channel's pairs together. A wide pair
// fills a lane; two narrow ones share it, as its even and its odd bytes.
static const int8_t pairings[2][MAX_CHANNELS][16] = {
    {{0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15},
     {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
     {0, 1, 3, 4, 2, 6, 5, 9, 7, 8, 10, 11},
     {0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15}},
    {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
     {0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15},
     {0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11},
     {0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15}},
};

typedef struct turn_case {
    int32_t wide;
    int32_t channels; // 0 for any number of them that divides 4
} turn_case;

// Turns half a vector's width of LANES rows, of which `available` bytes exist. With three channels,
// three lanes of every four are used.
SHARED void turn_block(const uint8_t *const *rows, int64_t offset, int32_t available, ints pairing,
                       turn_case c, int16_t *to) {
    ints v[HALF];
    UNROLLED
    for (int32_t i = 0; i < HALF; i++) {
        const uint8_t *low = rows[row_of(0, half_row(i))] + offset;
        const uint8_t *high = rows[row_of(0, half_row(i) + 4)] + offset;
        v[i] =
            available >= 4 * HALF ? load_halves(low, high) : load_part_halves(low, high, available);
        if (c.channels == 3)
            v[i] = spread_triples(v[i]);
        if (c.channels != 2 - c.wide) // which are paired as they come
            v[i] = shuffle_bytes(v[i], pairing);
    }
    transpose(v);
    UNROLLED
    for (int32_t i = 0; i < HALF; i++) {
        if (c.channels == 3 && i % 4 == 3)
            continue;
        save(to, c.wide ? v[i] ^ (int32_t)0x80008000U : v[i] & 0x00ff00ff);
        if (!c.wide)
            save(to + 2 * BAND, odd_bytes(v[i]));
        to += (c.wide ? 2 : 4) * BAND;
    }
}

SHARED int32_t turn_as(const band *b, int32_t from, int32_t to, column_pair *out, turn_case c) {
    const int32_t block_bytes = (c.channels == 3 ? 3 : 4) * HALF;
    const int32_t pair_bytes = 2 * (c.channels ? c.channels : b->channels) << c.wide;
    const ints pairing = load_repeated(pairings[c.wide][b->channels - 1]);
    const int32_t end = smaller(to * pair_bytes, b->row_bytes);
    const int32_t whole_end = smaller(end, b->row_bytes - 4 * HALF + 1);
    const int64_t block_samples = (int64_t)block_bytes * BAND >> c.wide;
    int32_t offset = 0;
    for (int32_t vector = 0; vector < PER_BAND; vector++) {
        const uint8_t *const *rows = b->rows + row_of(vector, 0);
        int16_t *next = (int16_t *)out + vector * 2 * LANES;
        for (offset = from * pair_bytes; offset < whole_end;
             offset += block_bytes, next += block_samples)
            turn_block(rows, offset, 4 * HALF, pairing, c, next);
        for (; offset < end; offset += block_bytes, next += block_samples)
            turn_block(rows, offset, b->row_bytes - offset, pairing, c, next);
    }
    return larger(offset / pair_bytes, to);
}

SHARED int32_t turn_channels(const band *b, int32_t from, int32_t to, column_pair *out,
                             int32_t wide) {
    if (b->channels == 3)
        return turn_as(b, from, to, out, (turn_case){wide, 3});
    if (b->channels == 2 - wide)
        return turn_as(b, from, to, out, (turn_case){wide, 2 - wide});
    return turn_as(b, from, to, out, (turn_case){wide, 0});
}

static int32_t turn(const band *b, int32_t from, int32_t to, column_pair *out) {
    return b->wide ? turn_channels(b, from, to, out, 1) : turn_channels(b, from, to, out, 0);
}

// Adds one pair of `count` vectors of samples to the sums of a twin.
SHARED void add_to_twin(ints *one, ints *other, const int16_t *weights, const int16_t *samples,
                        int32_t count) {
    ints first = splat_pair(weights);
    ints second = splat_pair(weights + 2);
    UNROLLED
    for (int64_t v = 0; v < count; v++) {
        ints both = load(samples + v * 2 * LANES);
        one[v] = add_products(one[v], first, both);
        other[v] = add_products(other[v], second, both);
    }
}

// A lane of a ring holds one place in both rows.
static void across(const band *b, const column_pair *in, int32_t origin, const filter *f,
                   int32_t output, const ring *out, int32_t pair, int32_t x) {
    enum { AT_ONCE = 8 / PER_BAND }; // eight sums hide the multiplier's latency
    const ints bias = splat(across_bias(b));
    const ints shift = splat(across_shift(b));
    const ints ceiling = pack(splat(b->ceiling - MIDDLE), splat(b->ceiling - MIDDLE));
    const int64_t channels = b->channels;
    const int64_t pairs = f->pairs;
    const int32_t *first = f->first + output / 2;
    const int16_t *weights = twin_weights(f, output / 2);
    ints results[PER_BAND / 2][GROUP];
    for (int32_t done = 0; done < GROUP; done += AT_ONCE, weights += 2 * AT_ONCE * pairs) {
        const column_pair *columns[AT_ONCE / 2];
        ints sums[AT_ONCE][PER_BAND];
        UNROLLED
        for (int32_t i = 0; i < AT_ONCE / 2; i++)
            columns[i] = in + (*first++ - origin) * channels;
        UNROLLED
        for (int32_t i = 0; i < AT_ONCE * PER_BAND; i++)
            sums[i / PER_BAND][i % PER_BAND] = bias;
        int64_t k = 0;
        do {
            UNROLLED
            for (int32_t i = 0; i < AT_ONCE / 2; i++)
                add_to_twin(sums[2 * i], sums[2 * i + 1], weights + 4 * (i * pairs + k),
                            columns[i][k * channels].samples, PER_BAND);
        } while (++k < pairs);
        UNROLLED
        for (int32_t i = 0; i < AT_ONCE; i++) {
            UNROLLED
            for (int32_t v = 0; v < PER_BAND; v += 2)
                results[v / 2][done + i] =
                    lower_pairs(pack(sums[i][v] >> shift, sums[i][v + 1] >> shift), ceiling);
        }
    }
    const int64_t stride = 2 * (int64_t)out->width;
    int16_t *corner = out->samples + ring_place(out, pair) + 2 * (int64_t)x;
    for (int64_t row = 0; row < BAND / 2; row += HALF) {
        for (int64_t done = 0; done < GROUP; done += LANES) {
            ints v[HALF];
            UNROLLED
            for (int32_t i = 0; i < HALF; i++) {
                const int32_t *low =
                    (const int32_t *)&results[row / LANES][done + half_row(i)] + row % LANES;
                v[i] = load_halves(low, low + 4 * LANES);
            }
            transpose(v);
            UNROLLED
            for (int32_t i = 0; i < HALF; i++)
                save(corner + (row + i) * stride + 2 * done, v[i]);
        }
    }
}

// Makes `count` vectors of both rows.
SHARED void down_run(ring in, const int16_t *weights, int64_t first, int64_t pairs, int64_t x,
                     int32_t count, float *out) {
    ints sums[2][4];
    UNROLLED
    for (int32_t v = 0; v < count; v++)
        sums[0][v] = sums[1][v] = splat(0);
    int64_t k = 0;
    do {
        add_to_twin(sums[0], sums[1], weights + 4 * k,
                    in.samples + ring_place(&in, first + k) + 2 * x, count);
    } while (++k < pairs);
    UNROLLED
    for (int64_t v = 0; v < count; v++) {
        save(out + x + v * LANES, (ints) __builtin_convertvector(sums[0][v], floats));
        save(out + ROW_FLOATS + x + v * LANES, (ints) __builtin_convertvector(sums[1][v], floats));
    }
}

static void down(const ring *in, const filter *f, int32_t twin, int32_t width, float *out) {
    const ring from = *in;
    const int16_t *weights = twin_weights(f, twin);
    const int64_t first = f->first[twin];
    const int64_t pairs = f->pairs;
    int64_t x = 0;
    for (; x + 4 * LANES - RUN < width; x += 4 * LANES)
        down_run(from, weights, first, pairs, x, 4, out);
    if (x < width)
        down_run(from, weights, first, pairs, x, RUN / LANES, out);
}

// Compilers do badly with every third byte.
static void widen_vectors(const band *b, const uint8_t *in, int32_t width, float *out) {
    static const int8_t to_top[16] = {-1, -1, -1, 0, -1, -1, -1, 3, -1, -1, -1, 6, -1, -1, -1, 9};
    const ints order = load_repeated(to_top);
    const int32_t whole = b->channels == 3 && !b->wide ? width / LANES * LANES : 0;
    for (int32_t x = 0; x < whole; x += LANES, in += 3 * LANES) {
        // A whole load reaches up to HALF bytes past its pixels.
        ints bytes = x + LANES + HALF <= width ? load_halves(in, in + 3 * HALF)
                                               : load_part_halves(in, in + 3 * HALF, 3 * HALF - 2);
        ints samples = shuffle_bytes(spread_triples(bytes), order);
        ints centred = (samples ^ INT32_MIN) >> (16 - WEIGHT_BITS);
        save(out + x, (ints) __builtin_convertvector(centred, floats));
    }
    widen(b, in, width - whole, out + whole);
}

// Stores one vector of levels or, for a float type, of the bits of floats.
SHARED void put(uint32_t dtype, uint8_t *to, ints v, bool streams) {
    if (dtype == VP_U8)
        save_bytes(to, v);
    else if (dtype == VP_U16)
        save_shorts(to, v);
    else if (dtype == VP_F16)
        save_halves(to, (floats)v);
    else if (dtype == VP_BF16)
        save_shorts(to, (v + 0x7fff + (v >> 16 & 1)) >> 16 & 0xffff);
    else if (streams)
        save_past_caches(to, v);
    else
        save(to, v);
}

// Packing clamps too.
SHARED int packs_pixels(store_case c) {
    return c.dtype == VP_U8 && c.interleaved && c.outputs >= 3;
}

SHARED void put_interleaved(uint8_t *to, const ints *values, store_case c, bool streams) {
    if (packs_pixels(c)) {
        static const int8_t orders[2][16] = {
            {0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11},
            {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}};
        ints all = pack_bytes(pack(values[0], values[1]), pack(values[2], values[c.outputs - 1]));
        all = shuffle_bytes(all, load_repeated(orders[c.outputs - 3]));
        if (c.outputs == 3)
            save_triples(to, all);
        else
            save(to, all);
        return;
    }
    if (c.dtype == VP_U8) {
        save_shorts(to, values[0] | values[1] << 8);
        return;
    }
    UNROLLED
    for (int32_t part = 0; part < c.outputs; part++) {
        ints place = lane_numbers() + part * LANES;
        ints mixed = splat(0);
        UNROLLED
        for (int32_t channel = 0; channel < c.outputs; channel++)
            mixed |= permute(values[channel], place / c.outputs) & (place % c.outputs == channel);
        put(c.dtype, to + vp_dtype_bytes(c.dtype) * part * LANES, mixed, streams);
    }
}

SHARED void store_as(const recipe *r, const store_target *t, store_case c) {
    // Copies that no store can be thought to change, and so stay in registers.
    floats matrix[MAX_CHANNELS][MAX_CHANNELS + 1];
    floats gain[MAX_CHANNELS];
    floats bias[MAX_CHANNELS];
    const float *in[MAX_CHANNELS];
    uint8_t *out[MAX_CHANNELS];
    const floats top = splat_float(r->top);
    const int32_t width = t->width;
    const int32_t drop = r->drop;
    const bool streams = t->streams;
    UNROLLED
    for (int32_t i = 0; i < MAX_CHANNELS; i++) {
        UNROLLED
        for (int32_t k = 0; k <= MAX_CHANNELS; k++)
            matrix[i][k] = splat_float(r->matrix[i][k]);
        gain[i] = splat_float(r->gain[i]);
        bias[i] = splat_float(r->bias[i]);
        in[i] = t->rows[i] + t->x;
        out[i] = t->to[i];
    }
    for (int64_t done = 0; done < width; done += LANES) {
        ints values[MAX_CHANNELS];
        UNROLLED
        for (int32_t i = 0; i < c.outputs; i++) {
            floats sum = matrix[i][MAX_CHANNELS];
            UNROLLED
            for (int32_t k = 0; k < c.inputs; k++)
                sum = multiply_add(matrix[i][k], (floats)load(in[k] + done), sum);
            if (!packs_pixels(c))
                sum = clamp_floats(sum, top);
            if (c.dtype == VP_U8)
                values[i] = __builtin_convertvector(sum, ints);
            else if (c.dtype == VP_U16)
                values[i] = __builtin_convertvector(sum, ints) << drop;
            else
                values[i] = (ints)multiply_add(round_down(sum), gain[i], bias[i]);
        }
        if (c.interleaved) {
            put_interleaved(out[0] + done * c.outputs * vp_dtype_bytes(c.dtype), values, c,
                            streams);
            continue;
        }
        UNROLLED
        for (int32_t i = 0; i < c.outputs; i++)
            put(c.dtype, out[i] + done * vp_dtype_bytes(c.dtype), values[i], streams);
    }
}

#endif
