// Runs jobs on the calling thread.
#ifndef IMAGE_CPU_CPU_H
#define IMAGE_CPU_CPU_H

#include "filters.h"

// Memory that serves one call after another. Zero is a valid start.
typedef struct cpu_scratch {
    filter_cache filters;
    float *rows;
    uint8_t *memory;
    size_t bytes;
} cpu_scratch;

// For a VP_SIMD_* level.
const kernels *choose_kernels(int32_t simd);

// Whether the results are so large that writing them past the caches is quicker.
bool outgrows_caches(const work *todo);

// False if memory ran out.
bool run_on_cpu(const kernels *k, cpu_scratch *scratch, const recipe *r, const job *j,
                bool is_past_caches);

void free_cpu_scratch(cpu_scratch *scratch);

#endif
