// VIF in plain C, to which the vector and CUDA forms are held.
#include "vif_strip.h"

#define ROWS (2 * VIF_MAX_RADIUS + 1)
#define COLUMNS (VIF_STRIP + 2 * VIF_MAX_RADIUS)

// The rows under the filter, at their number modulo ROWS, with `radius` columns on either side.
typedef uint16_t window[ROWS][COLUMNS];

typedef struct work {
    window x, y;
    vif_moments columns[COLUMNS];
} work;

int64_t FOR_ISA(vif_scratch_bytes)(void) { return sizeof(work); }

static int slot(int y) { return (y + ROWS) % ROWS; }

INLINE void measure_row(const vif_job *job, int scale, work *w, int y, int count) {
    int radius = vif_radius(scale);
    for (int i = 0; i < count + 2 * radius; i++) {
        vif_sums sums = {0};
        UNROLLED
        for (int k = -radius; k <= radius; k++) {
            int row = slot(y + k);
            vif_add(&sums, vif_tap(scale, k), vif_of_samples(w->x[row][i], w->y[row][i]));
        }
        w->columns[i] = vif_round(&sums);
    }
    float quotient[QUOTIENT] = {0};
    for (int i = 0; i < count; i++) {
        vif_sums sums = {0};
        UNROLLED
        for (int k = -radius; k <= radius; k++)
            vif_add(&sums, vif_tap(scale, k), w->columns[radius + i + k]);
        vif_pool(&sums, &job->limits, quotient);
    }
    for (int i = 0; i < QUOTIENT; i++)
        job->quotient[i] += quotient[i];
}

// Writes the part of the next scale's row that the even row `y` gives.
INLINE void shrink_row(int scale, window rows, int y, int first, int count,
                       const plane_view *next) {
    int margin = vif_radius(scale);
    int radius = vif_radius(scale + 1);
    uint32_t columns[COLUMNS];
    for (int i = 0; i < count + 2 * margin; i++) {
        uint32_t sum = 0;
        UNROLLED
        for (int k = -radius; k <= radius; k++)
            sum += vif_tap(scale + 1, k) * rows[slot(y + k)][i];
        columns[i] = drop_16_bits(sum);
    }
    uint16_t *out = own_row(next, y / 2);
    for (int i = 0; i + 1 < count; i += 2) {
        uint32_t sum = 0;
        UNROLLED
        for (int k = -radius; k <= radius; k++)
            sum += vif_tap(scale + 1, k) * columns[margin + i + k];
        out[(first + i) / 2] = (uint16_t)drop_16_bits(sum);
    }
}

INLINE void measure_strip(const vif_job *job, int scale, int first, int count, work *w) {
    int radius = vif_radius(scale);
    int height = job->x->height;
    int end = first + count + radius;
    for (int newest = -radius; newest < height + radius; newest++) {
        FOR_ISA(read_row)(job->x, newest, first - radius, end, REPEAT_NONE, w->x[slot(newest)]);
        FOR_ISA(read_row)(job->y, newest, first - radius, end, REPEAT_NONE, w->y[slot(newest)]);
        int y = newest - radius;
        if (y < 0)
            continue;
        measure_row(job, scale, w, y, count);
        if (scale + 1 < SCALES && y % 2 == 0 && y + 1 < height) {
            shrink_row(scale, w->x, y, first, count, job->x + 1);
            shrink_row(scale, w->y, y, first, count, job->y + 1);
        }
    }
}

void FOR_ISA(vif_strip)(const vif_job *job, int first, int count, void *scratch) {
    // Each scale gets its own code, with constant taps.
    if (job->scale == 0)
        measure_strip(job, 0, first, count, scratch);
    else if (job->scale == 1)
        measure_strip(job, 1, first, count, scratch);
    else if (job->scale == 2)
        measure_strip(job, 2, first, count, scratch);
    else
        measure_strip(job, 3, first, count, scratch);
}
