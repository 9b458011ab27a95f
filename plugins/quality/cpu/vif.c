// Visual information fidelity, over its four scales.
#include "vif_strip.h"

void FOR_ISA(vif)(task *t, arena *scratch) {
    plane_view x[SCALES] = {t->x};
    plane_view y[SCALES] = {t->y};
    for (int scale = 1; scale < SCALES; scale++) {
        x[scale] = take_plane(scratch, vif_next_plane(&x[scale - 1]));
        y[scale] = take_plane(scratch, vif_next_plane(&y[scale - 1]));
    }
    void *rows = take_bytes(scratch, FOR_ISA(vif_scratch_bytes)());
    if (!arena_fits(scratch))
        return;
    for (int scale = 0; scale < SCALES; scale++) {
        vif_job job = {scale, &x[scale], &y[scale], t->limits,
                       &t->sums[(ptrdiff_t)scale * QUOTIENT]};
        for (int first = 0; first < x[scale].width; first += VIF_STRIP)
            FOR_ISA(vif_strip)(&job, first, lesser(VIF_STRIP, x[scale].width - first), rows);
    }
}
