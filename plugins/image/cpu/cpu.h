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

// The fastest that the processor has and the variable VP_SIMD allows; NULL if that is misspelt.
const kernels *choose_kernels(void);

// False if memory ran out.
bool run_on_cpu(const kernels *k, cpu_scratch *scratch, const recipe *r, const job *j);

void free_cpu_scratch(cpu_scratch *scratch);

#endif
