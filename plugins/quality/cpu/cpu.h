// Measuring on the CPU.
#ifndef QUALITY_CPU_H
#define QUALITY_CPU_H

#include "method/task.h"

// Scratch memory, aligned to 64 bytes. A kernel first takes all that it wants, and does nothing
// if that does not fit; the caller then tries again with `wanted` bytes.
typedef struct arena {
    uint8_t *memory;
    int64_t size;
    int64_t wanted;
} arena;

INLINE bool arena_fits(const arena *a) { return a->wanted <= a->size; }

// Adds to the task's sums, which start as zero.
typedef void cpu_kernel(task *t, arena *scratch);

#ifdef __cplusplus
extern "C" {
#endif
cpu_kernel measure_plain, measure_avx2, measure_avx512;
#ifdef __cplusplus
}
#endif

#endif
