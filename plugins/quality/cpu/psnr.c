#include "method/psnr.h"
#include "kernels.h"

// This many errors of up to 12 bits add up within 32.
#define SHORT_RUN 256
#define SHORT_DEPTH 12

static uint64_t row_error(const uint16_t *x, const uint16_t *y, int width, int depth) {
    uint64_t sum = 0;
    int i = 0;
    for (; depth <= SHORT_DEPTH && i + SHORT_RUN <= width; i += SHORT_RUN) {
        uint32_t run = 0;
        for (int k = i; k < i + SHORT_RUN; k++)
            run += squared_error(x[k], y[k], depth);
        sum += run;
    }
    for (; i < width; i++)
        sum += squared_error(x[i], y[i], depth);
    return sum;
}

void FOR_ISA(psnr)(task *t, arena *scratch) {
    int width = t->x.width;
    uint16_t *x = TAKE(scratch, uint16_t, width);
    uint16_t *y = TAKE(scratch, uint16_t, width);
    if (!arena_fits(scratch))
        return;
    for (int row = 0; row < t->x.height; row++) {
        FOR_ISA(read_row)(&t->x, row, 0, width, REPEAT_NONE, x);
        FOR_ISA(read_row)(&t->y, row, 0, width, REPEAT_NONE, y);
        t->sums[0] += (double)row_error(x, y, width, psnr_depth(&t->x, &t->y));
    }
}
