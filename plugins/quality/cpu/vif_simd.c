// VIF for AVX2 and AVX-512, with the same moments as vif_plain.c.
//
// The fastest multiplier takes pairs of signed 16-bit numbers. So a moment of 32 bits is filtered
// as two channels, its halves, and every channel is stored less 32768. A pair holds neighbours
// along the pass: two rows, then two columns. One load of pairs then serves both an even and an
// odd output, with the taps moved by one.
#include "simd.h"
#include "vif_strip.h"

enum { X, Y, XX, YY, XY, XX_LOW, YY_LOW, XY_LOW, CHANNELS };
#define PRODUCTS 3

#define MAX_PAIRS (VIF_MAX_RADIUS + 1)
#define COLUMNS (VIF_STRIP + 4 * VIF_MAX_RADIUS)
#define SIGNS 0x80008000U  // flipping them takes 32768 from both halves
#define OFFSET 0x80000000U // what that takes from a filtered sum
#define HALF 0x8000U

typedef uint16_t paired_rows[CHANNELS][2 * COLUMNS];
typedef uint16_t channel_row[CHANNELS][COLUMNS];

typedef struct work {
    paired_rows ring[MAX_PAIRS];
    channel_row filtered[2];      // an even and an odd row, after the vertical pass
    uint16_t shrunk[2][COLUMNS];  // the even row of x and y, with the next scale's taps
    uint16_t samples[4][COLUMNS]; // two rows of x, two of y
    // Each tap with the next. As constants, GCC would rebuild them on the busy vector units.
    uint32_t taps[SCALES][2 * MAX_PAIRS];
} work;

// A sum of logarithms, as a product whose exponents are moved out before they overflow.
typedef struct log_sum {
    floats product;
    ints exponents;
} log_sum;

// Every pixel counts 1 towards each side of the quotient, and these hold what it adds to that. So
// lanes past the picture's edge, which are made flat and equal, add nothing.
typedef struct totals {
    log_sum quotient[QUOTIENT];
    floats flat_variance;
} totals;

int64_t FOR_ISA(vif_scratch_bytes)(void) { return sizeof(work); }

// The filter's radius, made even so that pairs start at even places.
INLINE int margin(int scale) { return (vif_radius(scale) + 1) / 2 * 2; }

INLINE words tap_pair(const work *w, int scale, int offset) {
    return (words){0} + w->taps[scale][offset + MAX_PAIRS];
}

// Filters `count` channels, `stride` apart, of which from[k] + at is the k-th pair under the taps.
INLINE void filter(const work *w, int scale, const uint16_t *const *from, ptrdiff_t at,
                   ptrdiff_t stride, int count, words *even, words *odd) {
    UNROLLED
    for (int k = 0; k <= margin(scale); k++) {
        int offset = 2 * k - margin(scale);
        UNROLLED
        for (int c = 0; c < count; c++) {
            words pairs = load_pairs(from[k] + at + c * stride);
            even[c] = add_dot(even[c], pairs, tap_pair(w, scale, offset));
            odd[c] = add_dot(odd[c], pairs, tap_pair(w, scale, offset - 1));
            // As a signed number, such a tap came out 65536 too small.
            if (offset == 0 && vif_tap(scale, 0) > INT16_MAX) {
                even[c] += pairs << 16;
                odd[c] += pairs >> 16 << 16;
            }
        }
    }
}

// Gives X to XY at even and odd places, less OFFSET: the means in full, the products rounded.
INLINE void filter_moments(const work *w, int scale, const uint16_t *const *from, ptrdiff_t at,
                           ptrdiff_t stride, bool low_halves, words out[2][XX_LOW]) {
    words low[2][PRODUCTS];
    UNROLLED
    for (int c = 0; c < PRODUCTS; c++)
        low[0][c] = low[1][c] = (words){0} + (OFFSET + HALF);
    if (low_halves)
        filter(w, scale, from, at + XX_LOW * stride, stride, PRODUCTS, low[0], low[1]);
    UNROLLED
    for (int side = 0; side < 2; side++) {
        out[side][X] = out[side][Y] = (words){0};
        UNROLLED
        for (int c = 0; c < PRODUCTS; c++)
            out[side][XX + c] = low_halves ? low[side][c] >> 16 : (words){0};
    }
    filter(w, scale, from, at, stride, XX_LOW, out[0], out[1]);
}

// The next scale's filter, over one channel and at even places, in the high halves.
INLINE words filter_shrunk(const work *w, int scale, const uint16_t *const *from, ptrdiff_t at) {
    words even = (words){0} + HALF;
    words unused = even;
    filter(w, scale + 1, from + (margin(scale) - margin(scale + 1)) / 2, at, 0, 1, &even, &unused);
    return even;
}

INLINE void store_signed(uint16_t *to, words pairs) {
    pairs ^= SIGNS;
    memcpy(to, &pairs, sizeof pairs);
}

INLINE void pair_rows(const work *w, int columns, bool low_halves, paired_rows out) {
    for (ptrdiff_t i = 0; i < columns; i += LANES) {
        words x = load_widened(w->samples[0] + i) | load_widened(w->samples[1] + i) << 16;
        words y = load_widened(w->samples[2] + i) | load_widened(w->samples[3] + i) << 16;
        store_signed(out[X] + 2 * i, x);
        store_signed(out[Y] + 2 * i, y);
        store_signed(out[XX] + 2 * i, high_products(x, x));
        store_signed(out[YY] + 2 * i, high_products(y, y));
        store_signed(out[XY] + 2 * i, high_products(x, y));
        if (low_halves) {
            store_signed(out[XX_LOW] + 2 * i, low_products(x, x));
            store_signed(out[YY_LOW] + 2 * i, low_products(y, y));
            store_signed(out[XY_LOW] + 2 * i, low_products(x, y));
        }
    }
}

INLINE void filter_down(int scale, work *w, const uint16_t *const *rows, int columns,
                        bool low_halves) {
    const ptrdiff_t stride = (ptrdiff_t)2 * COLUMNS;
    for (ptrdiff_t i = 0; i < columns; i += LANES) {
        words m[2][XX_LOW];
        filter_moments(w, scale, rows, 2 * i, stride, low_halves, m);
        UNROLLED
        for (int side = 0; side < 2; side++) {
            uint16_t(*out)[COLUMNS] = w->filtered[side];
            store_halves(m[side][X] + HALF, NULL, out[X] + i);
            store_halves(m[side][Y] + HALF, NULL, out[Y] + i);
            UNROLLED
            for (int c = XX; c <= XY; c++)
                store_halves(m[side][c] ^ HALF, out[c + PRODUCTS] + i, out[c] + i);
        }
        if (scale + 1 < SCALES) {
            store_halves(filter_shrunk(w, scale, rows, 2 * i), NULL, w->shrunk[X] + i);
            store_halves(filter_shrunk(w, scale, rows, 2 * i + stride), NULL, w->shrunk[Y] + i);
        }
    }
}

// As vif_covariance, of moments less OFFSET.
INLINE floats covariance(words product, words mean_a, words mean_b) {
    words a = mean_a ^ OFFSET;
    words b = mean_b ^ OFFSET;
    // Besides the half that rounds, this adds OFFSET to the high word.
    const uint64_t rounding = 0x8000000080000000U;
    longs even = even_products(a, b) + rounding;
    longs odd = even_products((words)((longs)a >> 32), (words)((longs)b >> 32)) + rounding;
    return to_floats(product - high_words(even, odd));
}

INLINE void add_log(log_sum *sum, floats value) {
    words bits = (words)(sum->product * value);
    sum->exponents += (ints)(bits >> 23) - 127;
    sum->product = (floats)((bits & 0x7fffff) | 0x3f800000);
}

// As vif_pool, for two vectors, in units of VIF_UNIT. `room` is above 0 inside the picture.
INLINE void pool(words m[2][XX_LOW], floats room, const gain_limits *limits, totals *t) {
    const floats zero = {0};
    const floats noise = splat(VIF_NOISE / VIF_UNIT);
    floats gain[2];
    floats half_ratio[2];
    floats base[2];
    floats information = splat(1);
    UNROLLED
    for (int side = 0; side < 2; side++) {
        const words *at = m[side];
        mask inside = below(splat((float)side), room);
        floats vx = choose(inside, covariance(at[XX], at[X], at[X]), zero);
        floats vy = choose(inside, most(covariance(at[YY], at[Y], at[Y]), zero), zero);
        floats c = most(covariance(at[XY], at[X], at[Y]), zero);
        mask flat = below(vx, noise);
        t->flat_variance += choose(flat, vy, zero);
        vx = most(vx, noise);
        information *= 0.5F + vx * (0.5F * VIF_UNIT / VIF_NOISE);
        gain[side] = choose(flat, zero, choose(below(zero, vy), c / vx, zero));
        half_ratio[side] = 0.5F * vx / (most(vy - gain[side] * c, zero) + noise);
        base[side] = choose(flat, splat(1), splat(0.5F));
    }
    add_log(&t->quotient[0], information);
    for (int i = 0; i < limits->count; i++) {
        floats even = least(gain[0], splat(limits->value[i]));
        floats odd = least(gain[1], splat(limits->value[i]));
        add_log(&t->quotient[1 + i],
                (base[0] + even * even * half_ratio[0]) * (base[1] + odd * odd * half_ratio[1]));
    }
}

INLINE void point_across(const uint16_t *row, const uint16_t **from) {
    UNROLLED
    for (ptrdiff_t k = 0; k < MAX_PAIRS; k++)
        from[k] = row + 2 * k;
}

INLINE void measure_row(const work *w, int scale, const uint16_t *row, int count,
                        const gain_limits *limits, totals *t) {
    const uint16_t *from[MAX_PAIRS];
    point_across(row, from);
    floats room;
    for (int lane = 0; lane < LANES; lane++)
        room[lane] = (float)(count - 2 * lane);
    for (int i = 0; i < count; i += 2 * LANES, room -= 2 * LANES) {
        words m[2][XX_LOW];
        filter_moments(w, scale, from, i, COLUMNS, true, m);
        pool(m, room, limits, t);
    }
}

INLINE void shrink_row(const work *w, int scale, const uint16_t *row, int count, uint16_t *out) {
    const uint16_t *from[MAX_PAIRS];
    point_across(row, from);
    for (int i = 0; i < count; i += 2 * LANES)
        store_halves(filter_shrunk(w, scale, from, i) ^ OFFSET, NULL, out + i / 2);
}

static void add_totals(const vif_job *job, const totals *t, double pixels) {
    for (int i = 0; i <= job->limits.count; i++) {
        double sum = pixels;
        double product = 1;
        for (int lane = 0; lane < LANES; lane++) {
            sum += t->quotient[i].exponents[lane];
            product *= t->quotient[i].product[lane];
            if (i > 0)
                sum -= (double)t->flat_variance[lane] * VIF_UNIT * VIF_FLAT_PENALTY;
        }
        job->quotient[i] += sum + log2(product);
    }
}

static void read_rows(const vif_job *job, work *w, int y, int first, int count, int radius) {
    for (int k = 0; k < 4; k++) {
        const plane_view *p = k < 2 ? job->x : job->y;
        int end = first + count + radius;
        FOR_ISA(read_row)(p, y + k % 2, first - radius, end, REPEAT_NONE, w->samples[k]);
    }
}

INLINE void measure_strip(const vif_job *job, int scale, bool low_halves, int first, int count,
                          work *w) {
    const int radius = margin(scale);
    const int columns = count + 2 * radius;
    const int height = job->x->height;
    const gain_limits limits = job->limits;
    totals t = {0};
    for (int i = 0; i < QUOTIENT; i++)
        t.quotient[i].product = splat(1);

    for (int pair = 0, y = -2 * radius; y < height; pair++, y += 2) {
        read_rows(job, w, y + radius, first, count, radius);
        pair_rows(w, columns, low_halves, w->ring[pair % (radius + 1)]);
        if (y < 0)
            continue;
        const uint16_t *rows[MAX_PAIRS];
        UNROLLED
        for (int k = 0; k <= radius; k++)
            rows[k] = (const uint16_t *)w->ring[(pair + 1 + k) % (radius + 1)];
        filter_down(scale, w, rows, columns, low_halves);
        for (int side = 0; side < lesser(2, height - y); side++)
            measure_row(w, scale, (const uint16_t *)w->filtered[side], count, &limits, &t);
        for (int c = X; scale + 1 < SCALES && y + 1 < height && c <= Y; c++) {
            uint16_t *next = own_row(c == X ? job->x + 1 : job->y + 1, y / 2);
            shrink_row(w, scale, w->shrunk[c], count, next + first / 2);
        }
    }
    add_totals(job, &t, (double)count * height);
}

void FOR_ISA(vif_strip)(const vif_job *job, int first, int count, void *scratch) {
    work *w = scratch;
    for (int scale = 0; scale < SCALES; scale++)
        for (int k = -MAX_PAIRS; k < MAX_PAIRS; k++)
            w->taps[scale][k + MAX_PAIRS] = vif_tap(scale, k) | vif_tap(scale, k + 1) << 16;
    // Each case gets its own unrolled code. Products of 8-bit samples are whole.
    if (job->scale == 0 && job->x->bytes == 1 && job->y->bytes == 1)
        measure_strip(job, 0, false, first, count, w);
    else if (job->scale == 0)
        measure_strip(job, 0, true, first, count, w);
    else if (job->scale == 1)
        measure_strip(job, 1, true, first, count, w);
    else if (job->scale == 2)
        measure_strip(job, 2, true, first, count, w);
    else
        measure_strip(job, 3, true, first, count, w);
}
