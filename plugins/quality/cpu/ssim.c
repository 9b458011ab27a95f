#include "method/ssim.h"
#include "kernels.h"

typedef struct work {
    ssim_shape shape;
    uint16_t *samples;
    uint32_t *columns;                       // `factor` rows of samples, added up
    double *x[SSIM_WINDOW], *y[SSIM_WINDOW]; // shrunk rows, the newest last
    double *mx, *my, *mxx, *myy, *mxy;       // a row of moments after the vertical pass
    double *totals;                          // for each column of windows
} work;

INLINE void add_across(const work *w, int factor, double *restrict out) {
    for (int i = 0; i < w->shape.width; i++) {
        uint32_t sum = 0;
        for (int k = 0; k < factor; k++)
            sum += w->columns[(ptrdiff_t)i * factor + k];
        out[i] = sum * w->shape.unit;
    }
}

// Replaces the oldest of `rows` with the shrunk row `y`.
static void shrink_row(const work *w, const plane_view *p, int y, double **rows) {
    double *newest = rows[0];
    memmove(rows, rows + 1, (SSIM_WINDOW - 1) * sizeof *rows);
    rows[SSIM_WINDOW - 1] = newest;

    int factor = w->shape.factor;
    int count = w->shape.width * factor;
    int first = -(factor / 2);
    memset(w->columns, 0, count * sizeof *w->columns);
    for (int k = 0; k < factor; k++) {
        FOR_ISA(read_row)(p, y * factor + first + k, first, first + count, REPEAT_BOTH, w->samples);
        for (int i = 0; i < count; i++)
            w->columns[i] += w->samples[i];
    }
    // The usual factors are spelt out so that they are vectorised.
    if (factor == 1)
        add_across(w, 1, newest);
    else if (factor == 2)
        add_across(w, 2, newest);
    else if (factor == 3)
        add_across(w, 3, newest);
    else if (factor == 4)
        add_across(w, 4, newest);
    else
        add_across(w, factor, newest);
}

static void add_windows(const work *w) {
    INDEPENDENT
    for (int i = 0; i < w->shape.width; i++) {
        ssim_moments m = {0};
        UNROLLED
        for (int k = 0; k < SSIM_WINDOW; k++)
            ssim_add(&m, ssim_taps[k], ssim_of_samples(w->x[k][i], w->y[k][i]));
        w->mx[i] = m.x;
        w->my[i] = m.y;
        w->mxx[i] = m.xx;
        w->myy[i] = m.yy;
        w->mxy[i] = m.xy;
    }
    INDEPENDENT
    for (int i = 0; i < w->shape.columns; i++) {
        ssim_moments m = {0};
        UNROLLED
        for (int k = 0; k < SSIM_WINDOW; k++) {
            int at = i + k;
            ssim_moments column = {w->mx[at], w->my[at], w->mxx[at], w->myy[at], w->mxy[at]};
            ssim_add(&m, ssim_taps[k], column);
        }
        w->totals[i] += ssim_of_window(&m);
    }
}

void FOR_ISA(ssim)(task *t, arena *scratch) {
    work w = {.shape = ssim_shape_of(&t->x)};
    int width = w.shape.width;
    w.samples = TAKE(scratch, uint16_t, (int64_t)width * w.shape.factor);
    w.columns = TAKE(scratch, uint32_t, (int64_t)width * w.shape.factor);
    for (int k = 0; k < SSIM_WINDOW; k++) {
        w.x[k] = TAKE(scratch, double, width);
        w.y[k] = TAKE(scratch, double, width);
    }
    w.mx = TAKE(scratch, double, width);
    w.my = TAKE(scratch, double, width);
    w.mxx = TAKE(scratch, double, width);
    w.myy = TAKE(scratch, double, width);
    w.mxy = TAKE(scratch, double, width);
    w.totals = TAKE(scratch, double, width);
    if (!arena_fits(scratch))
        return;

    memset(w.totals, 0, width * sizeof *w.totals);
    for (int y = 0; y < w.shape.height; y++) {
        shrink_row(&w, &t->x, y, w.x);
        shrink_row(&w, &t->y, y, w.y);
        if (y >= SSIM_WINDOW - 1)
            add_windows(&w);
    }
    for (int i = 0; i < w.shape.columns; i++)
        t->sums[0] += w.totals[i];
}
