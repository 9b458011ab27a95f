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
    const int block = 64;
    for (int i = 0; count < block && i < count; i++)
        out[i] = (uint16_t)(sample_at(&p, i, y) * factor);
    // The last block overlaps the one before, which is quicker than finishing sample by sample.
    for (int next = 0; count >= block && next < count; next += block) {
        int at = lesser(next, count - block);
        for (int i = 0; i < block; i++)
            out[at + i] = (uint16_t)(sample_at(&p, at + i, y) * factor);
    }
}

// Kernels read a little of each of several rows between long computations, which the processor
// does not foresee.
INLINE void fetch_ahead(const plane_view *p, int y, int first, int count) {
    int size = p->bytes * p->step;
    int rows = count > 512 ? 3 : 8;
    const uint8_t *row = p->data + lesser(y + rows, p->height - 1) * p->pitch + first * size;
    for (int at = 0; at < count * size; at += 64)
        __builtin_prefetch(row + at, 0, 2);
    __builtin_prefetch(row + (count - 1) * size, 0, 2);
}

void FOR_ISA(read_row)(const plane_view *p, int y, int first, int end, folding rule,
                       uint16_t *out) {
    y = fold(y, p->height, rule);
    int from = greater(first, 0);
    int count = lesser(end, p->width) - from;
    fetch_ahead(p, y, from, count);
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
