// The kernels in plain C: the definition that the others are held to, in loops that vectorise.
#include "loops.h"

#define EIGHT 8 // 16-bit samples in the vectors that every processor has

// Writes eight rows as columns, which compilers do with a few shuffles.
SHARED void turn_eight(const uint8_t *const *rows, int64_t first, int32_t count, int32_t wide,
                       int16_t out[restrict][EIGHT]) {
    const uint8_t *in[EIGHT];
    for (int32_t row = 0; row < EIGHT; row++)
        in[row] = rows[row] + (first << wide);
    for (int64_t i = 0; i < count; i++)
        for (int32_t row = 0; row < EIGHT; row++)
            out[i][row] = (int16_t)(wide ? ((const any_u16 *)in[row])[i] - MIDDLE : in[row][i]);
}

// A column_pair holds the rows of the first sample, and then those of the second.
static int32_t turn(const band *b, int32_t from, int32_t to, column_pair *out) {
    enum { PAIRS = 16 };
    int16_t columns[2 * PAIRS * MAX_CHANNELS][EIGHT] = {0};
    int32_t channels = b->channels;
    for (; from < to; from += PAIRS, out += (int64_t)PAIRS * channels) {
        int32_t first = 2 * from * channels;
        int32_t count = smaller(2 * PAIRS * channels, (b->row_bytes >> b->wide) - first);
        for (int32_t row = 0; row < BAND; row += EIGHT) {
            if (b->wide)
                turn_eight(b->rows + row, first, count, 1, columns);
            else
                turn_eight(b->rows + row, first, count, 0, columns);
            for (int32_t c = 0; c < channels; c++) {
                for (int64_t pair = 0; pair < PAIRS; pair++) {
                    int16_t *samples = out[pair * channels + c].samples + row;
                    memcpy(samples, columns[2 * pair * channels + c], sizeof *columns);
                    memcpy(samples + BAND, columns[(2 * pair + 1) * channels + c], sizeof *columns);
                }
            }
        }
    }
    return from;
}

SHARED void add_pair(int32_t *restrict sums, const int16_t *first, const int16_t *second,
                     const int16_t *weights) {
    if (!weights[0] && !weights[1]) // as they are where only the other twin reaches
        return;
    for (int32_t i = 0; i < BAND; i++)
        sums[i] += first[i] * weights[0];
    for (int32_t i = 0; i < BAND; i++)
        sums[i] += second[i] * weights[1];
}

// A ring's pair holds one row and then the other.
static void across(const band *b, const column_pair *in, int32_t origin, const filter *f,
                   int32_t output, const ring *out, int32_t pair, int32_t x) {
    int32_t bias = across_bias(b);
    int32_t shift = across_shift(b);
    int32_t ceiling = b->ceiling - MIDDLE;
    int16_t results[GROUP][BAND];
    for (int32_t i = 0; i < GROUP; i++) {
        const column_pair *column =
            in + (int64_t)(f->first[(output + i) / 2] - origin) * b->channels;
        const int16_t *weights = twin_weights(f, (output + i) / 2) + i % 2 * 2;
        int32_t sums[BAND] = {0};
        for (int32_t k = 0; k < f->pairs; k++, column += b->channels, weights += 4)
            add_pair(sums, column->samples, column->samples + BAND, weights);
        for (int32_t row = 0; row < BAND; row++)
            results[i][row] =
                (int16_t)larger(smaller((sums[row] + bias) >> shift, ceiling), -MIDDLE);
    }
    int16_t *corner = out->samples + ring_place(out, pair) + x;
    int64_t stride = out->width;
    for (int64_t row = 0; row < BAND; row++)
        for (int32_t i = 0; i < GROUP; i++)
            corner[row * stride + i] = results[i][row];
}

static void down(const ring *in, const filter *f, int32_t twin, int32_t width, float *out) {
    for (int32_t which = 0; which < 2; which++, out += ROW_FLOATS) {
        const int16_t *weights = twin_weights(f, twin) + 2 * which;
        for (int32_t x = 0; x < width; x += BAND) {
            int32_t sums[BAND] = {0};
            for (int64_t k = 0; k < f->pairs; k++) {
                const int16_t *row = in->samples + ring_place(in, f->first[twin] + k) + x;
                add_pair(sums, row, row + in->width, weights + 4 * k);
            }
            for (int32_t i = 0; i < BAND; i++)
                out[x + i] = (float)sums[i];
        }
    }
}

SHARED uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

SHARED uint16_t to_float16(float value) {
    uint32_t sign = bits_of(value) >> 16 & 0x8000;
    float size = fminf(fabsf(value), 65536); // which becomes infinity
    uint32_t normal = drop_bits(bits_of(size) - ((127U - 15) << 23), 13);
    // Floats from 0.5 up are as far apart as subnormal halves.
    uint32_t subnormal = bits_of(size + 0.5F) - bits_of(0.5F);
    return (uint16_t)(sign | (size < 0x1p-14F ? subnormal : normal));
}

SHARED void put(const recipe *r, uint32_t dtype, uint8_t *to, int64_t at, int32_t channel,
                int32_t level) {
    float value = (float)level * r->gain[channel] + r->bias[channel];
    if (dtype == VP_U8)
        to[at] = (uint8_t)level;
    else if (dtype == VP_U16)
        ((any_u16 *)to)[at] = (uint16_t)(level << r->drop);
    else if (dtype == VP_F16)
        ((any_u16 *)to)[at] = to_float16(value);
    else if (dtype == VP_BF16)
        ((any_u16 *)to)[at] = (uint16_t)drop_bits(bits_of(value), 16);
    else
        memcpy(to + at * sizeof value, &value, sizeof value);
}

SHARED void store_as(const recipe *r, const store_target *t, store_case c) {
    int32_t levels[MAX_CHANNELS][GROUP];
    for (int32_t done = 0; done < t->width; done += GROUP) {
        for (int32_t channel = 0; channel < c.outputs; channel++) {
            for (int32_t i = 0; i < GROUP; i++) {
                float sum = r->matrix[channel][MAX_CHANNELS];
                for (int32_t k = 0; k < c.inputs; k++)
                    sum += r->matrix[channel][k] * t->rows[k][t->x + done + i];
                levels[channel][i] = (int32_t)fminf(fmaxf(sum, 0), r->top);
            }
        }
        // Results go through a buffer of our own, which the compiler knows to overlap nothing.
        _Alignas(float) uint8_t bytes[sizeof(float) * MAX_CHANNELS * GROUP];
        for (int32_t i = 0; i < GROUP; i++)
            for (int32_t channel = 0; channel < c.outputs; channel++)
                put(r, c.dtype, bytes,
                    c.interleaved ? i * c.outputs + channel : channel * GROUP + i, channel,
                    levels[channel][i]);
        int64_t pixel_bytes = vp_dtype_bytes(c.dtype) * (c.interleaved ? c.outputs : 1);
        for (int64_t plane = 0; plane < (c.interleaved ? 1 : c.outputs); plane++)
            memcpy(t->to[plane] + done * pixel_bytes, bytes + plane * GROUP * pixel_bytes,
                   (size_t)(GROUP * pixel_bytes));
    }
}

const kernels plain_kernels = {turn, across, down, widen, effect, store};
