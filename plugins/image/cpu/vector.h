// The SIMD kernels, for any width of vector. The includer gives LANES, the types `ints` and
// `floats`, and the few operations that differ between instruction sets.
#ifndef IMAGE_CPU_VECTOR_H
#define IMAGE_CPU_VECTOR_H

#include "loops.h"

#define VECTOR_BYTES (4 * LANES)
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

// Turns one vector's width of the rows. With three channels, three lanes of every four are used.
SHARED void turn_block(const band *b, int32_t offset, column_pair *out, int32_t wide,
                       int32_t threes, int32_t is_whole) {
    const ints spread = lane_numbers() / 4 * 3 + lane_numbers() % 4;
    const ints pairing = load_repeated(pairings[wide][b->channels - 1]);
    for (int64_t vector = 0; vector < PER_BAND; vector++) {
        ints v[LANES];
        UNROLLED
        for (int32_t lane = 0; lane < LANES; lane++) {
            const uint8_t *from = b->rows[row_of((int32_t)vector, lane)] + offset;
            __builtin_prefetch(from + b->ahead, 0, 2);
            v[lane] = is_whole ? load(from) : load_part(from, b->row_bytes - offset);
            v[lane] = shuffle_bytes(threes ? permute(v[lane], spread) : v[lane], pairing);
        }
        transpose(v);
        int16_t *to = out->samples + vector * 2 * LANES;
        UNROLLED
        for (int32_t i = 0; i < LANES; i++) {
            if (threes && i % 4 == 3)
                continue;
            save(to, wide ? v[i] ^ (int32_t)0x80008000U : v[i] & 0x00ff00ff);
            if (!wide)
                save(to + 2 * (int64_t)BAND, odd_bytes(v[i]));
            to += (wide ? 2 : 4) * (int64_t)BAND;
        }
    }
}

SHARED int32_t turn_as(const band *b, int32_t from, int32_t to, column_pair *out, int32_t wide,
                       int32_t threes) {
    int32_t pair_bytes = 2 * b->channels << wide;
    int32_t pairs = (threes ? VECTOR_BYTES / 4 * 3 : VECTOR_BYTES) / pair_bytes;
    for (; from < to; from += pairs, out += (int64_t)pairs * b->channels) {
        int32_t offset = from * pair_bytes;
        if (offset + VECTOR_BYTES <= b->row_bytes)
            turn_block(b, offset, out, wide, threes, 1);
        else if (offset < b->row_bytes)
            turn_block(b, offset, out, wide, threes, 0);
    }
    return from;
}

static int32_t turn(const band *b, int32_t from, int32_t to, column_pair *out) {
    if (b->channels == 3)
        return b->wide ? turn_as(b, from, to, out, 1, 1) : turn_as(b, from, to, out, 0, 1);
    return b->wide ? turn_as(b, from, to, out, 1, 0) : turn_as(b, from, to, out, 0, 0);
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
    ints results[PER_BAND / 2][GROUP];
    for (int32_t done = 0; done < GROUP; done += AT_ONCE) {
        const int16_t *weights = f->weights + 2 * pairs * (output + done);
        const column_pair *columns[AT_ONCE];
        ints sums[AT_ONCE][PER_BAND];
        UNROLLED
        for (int32_t i = 0; i < AT_ONCE; i++) {
            columns[i] = in + (f->first[output + done + i] - origin) * channels;
            UNROLLED
            for (int32_t v = 0; v < PER_BAND; v++)
                sums[i][v] = bias;
        }
        int64_t k = 0;
        do {
            UNROLLED
            for (int32_t i = 0; i < AT_ONCE; i++) {
                ints weight = splat_pair(weights + 2 * (i * pairs + k));
                const int16_t *samples = columns[i][k * channels].samples;
                UNROLLED
                for (int64_t v = 0; v < PER_BAND; v++)
                    sums[i][v] = add_products(sums[i][v], weight, load(samples + v * 2 * LANES));
            }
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
    int16_t *corner = out->samples + pair * stride + 2 * (int64_t)x;
    for (int64_t half = 0; half < PER_BAND / 2; half++) {
        for (int64_t done = 0; done < GROUP; done += LANES) {
            ints v[LANES];
            UNROLLED
            for (int32_t i = 0; i < LANES; i++)
                v[i] = results[half][done + i];
            transpose(v);
            UNROLLED
            for (int32_t i = 0; i < LANES; i++)
                save(corner + (half * LANES + i) * stride + 2 * done, v[i]);
        }
    }
}

static void down(const ring *in, int32_t pair, const int16_t *weights, int32_t pairs, int32_t width,
                 float *out) {
    enum { AT_ONCE = RUN / LANES };
    const int64_t stride = 2 * (int64_t)in->width;
    const int16_t *samples = in->samples;
    const int64_t end = in->pairs * stride;
    for (int64_t x = 0; x < width; x += RUN) {
        ints sums[AT_ONCE];
        UNROLLED
        for (int32_t v = 0; v < AT_ONCE; v++)
            sums[v] = splat(0);
        int64_t at = pair * stride;
        int64_t k = 0;
        do {
            ints weight = splat_pair(weights + 2 * k);
            UNROLLED
            for (int64_t v = 0; v < AT_ONCE; v++)
                sums[v] = add_products(sums[v], weight, load(samples + at + 2 * (x + v * LANES)));
            at = at + stride < end ? at + stride : 0;
        } while (++k < pairs);
        UNROLLED
        for (int64_t v = 0; v < AT_ONCE; v++)
            save(out + x + v * LANES, (ints) __builtin_convertvector(sums[v], floats));
    }
}

// Stores one vector of levels or, for a float type, of the bits of floats.
SHARED void put(uint32_t dtype, uint8_t *to, ints v) {
    if (dtype == VP_U8)
        save_bytes(to, v);
    else if (dtype == VP_U16)
        save_shorts(to, v);
    else if (dtype == VP_F16)
        save_halves(to, (floats)v);
    else if (dtype == VP_BF16)
        save_shorts(to, (v + 0x7fff + (v >> 16 & 1)) >> 16 & 0xffff);
    else
        save(to, v);
}

SHARED void put_interleaved(uint8_t *to, const ints *values, store_case c) {
    if (c.dtype == VP_U8) {
        ints all = values[0];
        UNROLLED
        for (int32_t channel = 1; channel < c.outputs; channel++)
            all |= values[channel] << 8 * channel;
        if (c.outputs == 2)
            save_shorts(to, all);
        else if (c.outputs == 3)
            save_triples(to, all);
        else
            save(to, all);
        return;
    }
    UNROLLED
    for (int32_t part = 0; part < c.outputs; part++) {
        ints place = lane_numbers() + part * LANES;
        ints mixed = splat(0);
        UNROLLED
        for (int32_t channel = 0; channel < c.outputs; channel++)
            mixed |= permute(values[channel], place / c.outputs) & (place % c.outputs == channel);
        put(c.dtype, to + vp_dtype_bytes(c.dtype) * part * LANES, mixed);
    }
}

SHARED void store_as(const recipe *r, float *const *rows, int32_t x, int32_t width,
                     uint8_t *const *to, store_case c) {
    // Copies that no store can be thought to change, and so stay in registers.
    floats matrix[MAX_CHANNELS][MAX_CHANNELS + 1];
    floats gain[MAX_CHANNELS];
    floats bias[MAX_CHANNELS];
    const float *in[MAX_CHANNELS];
    uint8_t *out[MAX_CHANNELS];
    const floats top = splat_float(r->top);
    const int32_t drop = r->drop;
    UNROLLED
    for (int32_t i = 0; i < MAX_CHANNELS; i++) {
        UNROLLED
        for (int32_t k = 0; k <= MAX_CHANNELS; k++)
            matrix[i][k] = splat_float(r->matrix[i][k]);
        gain[i] = splat_float(r->gain[i]);
        bias[i] = splat_float(r->bias[i]);
        in[i] = rows[i] + x;
        out[i] = to[i];
    }
    for (int64_t done = 0; done < width; done += LANES) {
        ints values[MAX_CHANNELS];
        UNROLLED
        for (int32_t i = 0; i < c.outputs; i++) {
            floats sum = matrix[i][MAX_CHANNELS];
            UNROLLED
            for (int32_t k = 0; k < c.inputs; k++)
                sum = multiply_add(matrix[i][k], (floats)load(in[k] + done), sum);
            sum = clamp_floats(sum, top);
            if (c.dtype == VP_U8)
                values[i] = __builtin_convertvector(sum, ints);
            else if (c.dtype == VP_U16)
                values[i] = __builtin_convertvector(sum, ints) << drop;
            else
                values[i] = (ints)multiply_add(round_down(sum), gain[i], bias[i]);
        }
        if (c.interleaved) {
            put_interleaved(out[0] + done * c.outputs * vp_dtype_bytes(c.dtype), values, c);
            continue;
        }
        UNROLLED
        for (int32_t i = 0; i < c.outputs; i++)
            put(c.dtype, out[i] + done * vp_dtype_bytes(c.dtype), values[i]);
    }
}

#endif
