// The inner loops on the CPU, in plain C and for each instruction set.
//
// A filter along a row would need other samples and weights in every lane. So a band of rows is
// first turned on its side, and both passes become sums of whole vectors times one weight, at any
// scale. Samples and weights go in pairs of 16 bits, which is what the multiply-add takes.
#ifndef IMAGE_CPU_KERNELS_H
#define IMAGE_CPU_KERNELS_H

#include "../recipe.h"

#include <stdbool.h>

#define BAND 32        // rows that are filtered across together
#define GROUP 16       // outputs of one call of `across`
#define MAX_STRIP 1024 // columns that are made together
#define ROW_FLOATS (MAX_STRIP + GROUP)
#define RUN 32        // rows of floats and of rings are padded to a multiple of this
#define TURN_SLACK 32 // `turn` may go this many pairs further than it was asked to

// A picture's samples need not be aligned.
typedef uint16_t any_u16 __attribute__((aligned(1), may_alias));

// The weights of an axis. Outputs come as twins, which read the same pairs of samples, with a
// weight of zero where they must: loads are scarcer than multiplications.
typedef struct filter {
    int32_t pairs;    // for each twin
    int32_t *first;   // each twin's first pair; padded to a whole GROUP
    int16_t *weights; // for each twin and pair, two for one output and two for the other
} filter;

static inline const int16_t *twin_weights(const filter *f, int64_t twin) {
    return f->weights + 4 * twin * f->pairs;
}

// Some rows of a plane, and how to bring their samples to 16 bits.
typedef struct band {
    const uint8_t *rows[BAND];
    int32_t row_bytes; // nothing may be read past this
    int32_t channels;
    int32_t wide;
    int32_t lift;
    int32_t ceiling;
} band;

// One channel's pair of neighbouring samples, in each row of a band. Wide samples have MIDDLE
// taken off. The order within is the kernels' own.
typedef struct column_pair {
    _Alignas(64) int16_t samples[2 * BAND];
} column_pair;

// Rows that have been filtered across, two by two. The order within a pair is the kernels' own.
typedef struct ring {
    int16_t *samples;
    int32_t width; // a pair of rows has twice this many samples
    int32_t pairs; // a power of two, and at least BAND / 2
} ring;

static inline int64_t ring_place(const ring *r, int64_t pair) {
    return 2 * (pair & (r->pairs - 1)) * r->width;
}

typedef struct kernels {
    // Turns the pairs from `from` up to `to` or beyond, each with all its channels, and returns
    // where it stopped.
    int32_t (*turn)(const band *b, int32_t from, int32_t to, column_pair *out);

    // Makes GROUP outputs from `output` on. `in` is one channel's pair number `origin`. They go to
    // place `x` in BAND / 2 pairs of rows from `pair` on.
    void (*across)(const band *b, const column_pair *in, int32_t origin, const filter *f,
                   int32_t output, const ring *out, int32_t pair, int32_t x);

    // Makes `width` samples of each of a twin's rows, the second ROW_FLOATS after the first.
    void (*down)(const ring *in, const filter *f, int32_t twin, int32_t width, float *out);

    // Gives what the two passes would if neither changes anything. `in` is the first sample.
    void (*widen)(const band *b, const uint8_t *in, int32_t width, float *out);

    // Applies the recipe's effect in place.
    void (*effect)(const recipe *r, const float *curves, float *const *rows, int32_t width);

    // Mixes and stores `width` pixels, a multiple of GROUP, from place `x` in the rows. Rows that
    // are no input hold finite numbers. With `streams`, `to` is aligned to 64 bytes, and float32
    // may go past the caches.
    void (*store)(const recipe *r, float *const *rows, int32_t x, int32_t width, uint8_t *const *to,
                  bool streams);
} kernels;

extern const kernels plain_kernels;
extern const kernels avx2_kernels;
extern const kernels avx512_kernels;

// What is added to a sum across before `across_shift` takes it to 16 bits, less MIDDLE.
static inline int32_t across_shift(const band *b) { return WEIGHT_BITS - b->lift; }

static inline int32_t across_bias(const band *b) {
    int32_t taken_off = b->wide ? MIDDLE << WEIGHT_BITS : 0;
    return taken_off - (MIDDLE << across_shift(b)) + (1 << across_shift(b) >> 1);
}

#endif
