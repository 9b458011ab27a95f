// The detail loss measure, a row at a time. Each level follows close behind the one before it, so
// that no band is kept whole and the work stays in the cache.
#include "method/adm.h"
#include "kernels.h"

// One picture's way through a level. Rows start at the level's first computed column.
typedef struct wavelet {
    const plane_view *picture; // the first level's input
    uint16_t *samples[4];      // its rows, at their number modulo 4
    int32_t *low_band[4];      // the next level's input, likewise; from column -1
    double *low, *high;        // after the vertical pass
    double *bands[BANDS];
} wavelet;

// What depends on the gain limit. Rows are kept at their number modulo 3, and start at the first
// masking column; those of impairments have room for one more on either side.
typedef struct masked {
    float *restored[3][BANDS];
    float *impairment[3];
    float *totals[BANDS]; // for each column
} masked;

typedef struct work {
    adm_level level;
    int next_row;
    wavelet x, y;
    float *aligned; // 1 or 0
    float *x_bands[BANDS], *y_bands[BANDS];
    float *totals[BANDS]; // of the reference's detail, for each column
    float *column_sums;
    masked by_limit[MAX_LIMITS];
} work;

static void filter_samples_down(const adm_level *level, wavelet *w, int y) {
    span columns = adm_inputs(level->x.computed);
    const uint16_t *rows[4];
    for (int k = 0; k < 4; k++) {
        int row = 2 * y - 1 + k;
        uint16_t *samples = w->samples[(row + 4) % 4];
        if (k >= 2 || y == level->y.computed.first)
            FOR_ISA(read_row)(w->picture, row, columns.first, columns.end, REPEAT_LAST, samples);
        rows[k] = samples;
    }
    adm_filter f = level->vertical;
    INDEPENDENT
    for (int i = 0; i < length(columns); i++) {
        double a = rows[0][i] - ADM_CENTRE;
        double b = rows[1][i] - ADM_CENTRE;
        double c = rows[2][i] - ADM_CENTRE;
        double d = rows[3][i] - ADM_CENTRE;
        w->low[i] = adm_apply(f.low, a, b, c, d);
        w->high[i] = adm_apply(f.high, a, b, c, d);
    }
}

static void filter_band_down(const adm_level *level, wavelet *w, const wavelet *before, int height,
                             int y) {
    span columns = adm_inputs(level->x.computed);
    const int32_t *rows[4];
    for (int k = 0; k < 4; k++)
        rows[k] =
            before->low_band[fold(2 * y - 1 + k, height, REPEAT_LAST) % 4] + 1 + columns.first;
    adm_filter f = level->vertical;
    INDEPENDENT
    for (int i = 0; i < length(columns); i++) {
        w->low[i] = adm_apply(f.low, rows[0][i], rows[1][i], rows[2][i], rows[3][i]);
        w->high[i] = adm_apply(f.high, rows[0][i], rows[1][i], rows[2][i], rows[3][i]);
    }
}

static void filter_across(const adm_level *level, wavelet *w, int y) {
    span columns = level->x.computed;
    int32_t *low_band = w->low_band[y % 4] + 1;
    adm_filter f = level->horizontal;
    INDEPENDENT
    for (ptrdiff_t i = 0; i < length(columns); i++) {
        const double *low = w->low + 2 * i;
        const double *high = w->high + 2 * i;
        double l0 = low[0], l1 = low[1], l2 = low[2], l3 = low[3];
        double h0 = high[0], h1 = high[1], h2 = high[2], h3 = high[3];
        low_band[columns.first + i] = (int32_t)adm_apply(f.low, l0, l1, l2, l3);
        w->bands[0][i] = adm_apply(f.low, h0, h1, h2, h3);
        w->bands[1][i] = adm_apply(f.high, l0, l1, l2, l3);
        w->bands[2][i] = adm_apply(f.high, h0, h1, h2, h3);
    }
    // The next level reads one column before the row and two after it.
    int size = level->x.size;
    if (columns.first == 0)
        low_band[-1] = low_band[fold(-1, size, REPEAT_LAST)];
    for (int x = size; columns.end == size && x < size + 2; x++)
        low_band[x] = low_band[fold(x, size, REPEAT_LAST)];
}

static void transform_row(work *w, int y) {
    for (int i = 0; i < 2; i++) {
        wavelet *own = i ? &w->y : &w->x;
        if (own->picture)
            filter_samples_down(&w->level, own, y);
        else
            filter_band_down(&w->level, own, i ? &w[-1].y : &w[-1].x, w[-1].level.y.size, y);
        filter_across(&w->level, own, y);
    }
}

static void weigh_row(const work *w) {
    const adm_level level = w->level;
    int skipped = level.x.masking.first - level.x.computed.first;
    INDEPENDENT
    for (int i = 0; i < length(level.x.masking); i++) {
        double x[BANDS];
        double y[BANDS];
        UNROLLED
        for (int band = 0; band < BANDS; band++) {
            x[band] = w->x.bands[band][skipped + i];
            y[band] = w->y.bands[band][skipped + i];
            w->x_bands[band][i] = (float)x[band] * level.sensitivity[band];
            w->y_bands[band][i] = (float)y[band] * level.sensitivity[band];
        }
        w->aligned[i] = (float)(adm_aligned(x[0], x[1], y[0], y[1]) ? 1.0 : 0.0);
    }
}

static void add_reference_row(const work *w) {
    int count = length(w->level.x.masking);
    for (int band = 0; band < BANDS; band++) {
        INDEPENDENT
        for (int i = 0; i < count; i++)
            w->totals[band][i] += adm_visible(w->x_bands[band][i], 0);
    }
}

static void decouple_row(const work *w, const masked *m, float limit, int y) {
    int count = length(w->level.x.masking);
    float *const *restored = m->restored[y % 3];
    float *impairment = m->impairment[y % 3] + 1;
    INDEPENDENT
    for (int i = 0; i < count; i++) {
        float gain = greater_f(w->aligned[i] * limit, 1);
        float sum = 0;
        UNROLLED
        for (int band = 0; band < BANDS; band++) {
            float detail = adm_restored(w->x_bands[band][i], w->y_bands[band][i], gain);
            sum += fabsf(w->y_bands[band][i] - detail);
            restored[band][i] = detail;
        }
        impairment[i] = sum;
    }
    // These two reach the pooled columns only in a band too narrow to have a border.
    impairment[-1] = impairment[fold(-1, count, REPEAT_LAST)];
    impairment[count] = impairment[fold(count, count, REPEAT_LAST)];
}

static void add_masked_row(const work *w, const masked *m, int y) {
    int count = length(w->level.x.masking);
    const float *above = m->impairment[fold(y - 1, w->level.y.size, REPEAT_LAST) % 3];
    const float *here = m->impairment[y % 3];
    const float *below = m->impairment[fold(y + 1, w->level.y.size, REPEAT_LAST) % 3];
    float *sums = w->column_sums;
    INDEPENDENT
    for (int i = 0; i < count + 2; i++)
        sums[i] = above[i] + here[i] + below[i];

    float *const *restored = m->restored[y % 3];
    INDEPENDENT
    for (int i = 0; i < count; i++) {
        float threshold = adm_threshold(sums[i] + sums[i + 1] + sums[i + 2], here[i + 1]);
        UNROLLED
        for (int band = 0; band < BANDS; band++)
            m->totals[band][i] += adm_visible(restored[band][i], threshold);
    }
}

static void measure_row(work *w, const gain_limits *limits) {
    const adm_axis *rows = &w->level.y;
    int y = w->next_row++;
    transform_row(w, y);
    if (!within(rows->masking, y))
        return;
    weigh_row(w);
    if (within(rows->pooled, y))
        add_reference_row(w);
    for (int i = 0; i < limits->count; i++) {
        decouple_row(w, &w->by_limit[i], limits->value[i], y);
        if (within(rows->pooled, y - 1))
            add_masked_row(w, &w->by_limit[i], y - 1);
        if (within(rows->pooled, y) && y == rows->size - 1)
            add_masked_row(w, &w->by_limit[i], y);
    }
}

// The last level that has the input for another row, or -1.
static int next_scale(const work levels[SCALES]) {
    int scale = SCALES - 1;
    for (; scale >= 0; scale--) {
        const work *w = &levels[scale];
        if (w->next_row < w->level.y.computed.end &&
            (scale == 0 || w[-1].next_row >= lesser(2 * w->next_row + 3, w[-1].level.y.size)))
            break;
    }
    return scale;
}

static double pooled_sum(const adm_axis *x, const float *totals) {
    double sum = 0;
    for (int i = x->pooled.first; i < x->pooled.end; i++)
        sum += totals[i - x->masking.first];
    return sum;
}

static float *take_zeros(arena *scratch, int count) {
    float *row = TAKE(scratch, float, count);
    return row ? memset(row, 0, count * sizeof *row) : NULL;
}

static void take_wavelet_rows(arena *scratch, wavelet *w, int width) {
    int inputs = 2 * width + 2;
    for (int k = 0; k < 4; k++) {
        w->samples[k] = TAKE(scratch, uint16_t, inputs);
        w->low_band[k] = TAKE(scratch, int32_t, width + 3);
    }
    for (int band = 0; band < BANDS; band++)
        w->bands[band] = TAKE(scratch, double, width);
}

static void take_rows(arena *scratch, work *w, int width, int limits) {
    take_wavelet_rows(scratch, &w->x, width);
    take_wavelet_rows(scratch, &w->y, width);
    // One picture's vertical pass is used up before the other's begins.
    w->x.low = w->y.low = TAKE(scratch, double, 2 * width + 2);
    w->x.high = w->y.high = TAKE(scratch, double, 2 * width + 2);
    w->aligned = TAKE(scratch, float, width);
    w->column_sums = TAKE(scratch, float, width + 2);
    for (int band = 0; band < BANDS; band++) {
        w->x_bands[band] = TAKE(scratch, float, width);
        w->y_bands[band] = TAKE(scratch, float, width);
        w->totals[band] = take_zeros(scratch, width);
    }
    for (masked *m = w->by_limit; m < w->by_limit + limits; m++) {
        for (int row = 0; row < 3; row++) {
            m->impairment[row] = TAKE(scratch, float, width + 2);
            for (int band = 0; band < BANDS; band++)
                m->restored[row][band] = TAKE(scratch, float, width);
        }
        for (int band = 0; band < BANDS; band++)
            m->totals[band] = take_zeros(scratch, width);
    }
}

void FOR_ISA(adm)(task *t, arena *scratch) {
    adm_level plan[SCALES];
    adm_plan(t->x.width, t->x.height, plan);
    work levels[SCALES] = {{.x.picture = &t->x, .y.picture = &t->y}};
    for (int scale = 0; scale < SCALES; scale++) {
        levels[scale].level = plan[scale];
        levels[scale].next_row = plan[scale].y.computed.first;
        take_rows(scratch, &levels[scale], plan[scale].x.size, t->limits.count);
    }
    if (!arena_fits(scratch))
        return;

    for (int scale; (scale = next_scale(levels)) >= 0;)
        measure_row(&levels[scale], &t->limits);

    double *quotient = t->sums;
    for (const work *w = levels; w < levels + SCALES; w++) {
        for (int band = 0; band < BANDS; band++, quotient += QUOTIENT) {
            quotient[0] = pooled_sum(&w->level.x, w->totals[band]);
            for (int i = 0; i < t->limits.count; i++)
                quotient[1 + i] = pooled_sum(&w->level.x, w->by_limit[i].totals[band]);
        }
    }
}
