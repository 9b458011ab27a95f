// One instruction set's entry, and the reading of rows that its kernels share.
#include "kernels.h"

void FOR_ISA(measure)(task *t, arena *scratch) {
    static cpu_kernel *const kernels[] = {
        [PSNR] = FOR_ISA(psnr), [SSIM] = FOR_ISA(ssim),     [VIF] = FOR_ISA(vif),
        [ADM] = FOR_ISA(adm),   [MOTION] = FOR_ISA(motion),
    };
    kernels[t->metric](t, scratch);
}

// With the layout constant, the compiler vectorises this.
INLINE void read_inside(plane_view p, int bytes, int step, int y, int first, int count,
                        uint16_t *restrict out) {
    p.data += (ptrdiff_t)first * step * bytes;
    p.bytes = (uint8_t)bytes;
    p.step = (uint8_t)step;
    // A product, unlike a shift, stays in lanes of 16 bits.
    uint16_t factor = (uint16_t)(1 << p.shift);
    p.shift = 0;
    for (int i = 0; i < count; i++)
        out[i] = (uint16_t)(sample_at(&p, i, y) * factor);
}

void FOR_ISA(read_row)(const plane_view *p, int y, int first, int end, folding rule,
                       uint16_t *out) {
    y = fold(y, p->height, rule);
    int from = greater(first, 0);
    int count = lesser(end, p->width) - from;
    uint16_t *inside = out + (from - first);
    if (p->bytes == 1 && p->step == 1)
        read_inside(*p, 1, 1, y, from, count, inside);
    else if (p->bytes == 1)
        read_inside(*p, 1, 2, y, from, count, inside);
    else if (p->step == 1)
        read_inside(*p, 2, 1, y, from, count, inside);
    else
        read_inside(*p, 2, 2, y, from, count, inside);

    for (int x = first; x < 0; x++)
        out[x - first] = sample_at(p, fold(x, p->width, rule), y);
    for (int x = p->width; x < end; x++)
        out[x - first] = sample_at(p, fold(x, p->width, rule), y);
}
