#include "method/motion.h"
#include "kernels.h"

#include <stdlib.h>

#define TAPS (2 * MOTION_RADIUS + 1)

void FOR_ISA(motion)(task *t, arena *scratch) {
    int width = t->x.width;
    int padded = width + 2 * MOTION_RADIUS;
    uint16_t *before = TAKE(scratch, uint16_t, padded);
    uint16_t *after = TAKE(scratch, uint16_t, padded);
    int32_t *blurred = TAKE(scratch, int32_t, padded);
    int32_t *rows[TAPS]; // of differences, the newest last
    for (int k = 0; k < TAPS; k++)
        rows[k] = TAKE(scratch, int32_t, padded);
    if (!arena_fits(scratch))
        return;

    for (int y = -MOTION_RADIUS; y < t->x.height + MOTION_RADIUS; y++) {
        int32_t *newest = rows[0];
        memmove(rows, rows + 1, (TAPS - 1) * sizeof *rows);
        rows[TAPS - 1] = newest;
        FOR_ISA(read_row)(&t->x, y, -MOTION_RADIUS, width + MOTION_RADIUS, REPEAT_NONE, before);
        FOR_ISA(read_row)(&t->y, y, -MOTION_RADIUS, width + MOTION_RADIUS, REPEAT_NONE, after);
        for (int i = 0; i < padded; i++)
            newest[i] = before[i] - after[i];
        if (y < MOTION_RADIUS)
            continue;

        INDEPENDENT
        for (int i = 0; i < padded; i++)
            blurred[i] = motion_blur(rows[0][i], rows[1][i], rows[2][i], rows[3][i], rows[4][i]);
        uint32_t sum = 0; // 65,536 columns of 16 bits fit
        for (int i = 0; i < width; i++) {
            const int32_t *at = blurred + i;
            sum += (uint32_t)abs(motion_blur(at[0], at[1], at[2], at[3], at[4]));
        }
        t->sums[0] += sum;
    }
}
