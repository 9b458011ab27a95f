// The CPU kernels. This folder is compiled once for each instruction set, with ISA as its name.
// VIF has vector code of its own; the others are row loops that the compiler vectorises. None
// leaves the order of a floating-point sum to the compiler.
#ifndef QUALITY_CPU_KERNELS_H
#define QUALITY_CPU_KERNELS_H

#include "cpu.h"

#include <stddef.h>
#include <string.h>

#define PASTE(name, isa) name##_##isa
#define PASTE_EXPANDED(name, isa) PASTE(name, isa)
#define FOR_ISA(name) PASTE_EXPANDED(name, ISA)

cpu_kernel FOR_ISA(psnr), FOR_ISA(ssim), FOR_ISA(vif), FOR_ISA(adm), FOR_ISA(motion);

// Says that no iteration of the next loop reads what another writes.
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

// Reads columns `first` up to `end` of row `y`, as sample_at does, folding those outside the plane.
void FOR_ISA(read_row)(const plane_view *p, int y, int first, int end, folding rule, uint16_t *out);

// The result is only valid if the arena turns out to fit.
INLINE void *take_bytes(arena *a, int64_t bytes) {
    int64_t at = a->wanted;
    a->wanted += (bytes + 63) / 64 * 64;
    return arena_fits(a) ? a->memory + at : NULL;
}

#define TAKE(a, type, count) ((type *)take_bytes(a, (int64_t)sizeof(type) * (count)))

INLINE plane_view take_plane(arena *a, plane_view p) {
    p.data = take_bytes(a, p.pitch * p.height);
    return p;
}

#endif
