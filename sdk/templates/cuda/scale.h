// What the CPU and the GPU share, so that the arithmetic is written once.
#ifndef SCALE_H
#define SCALE_H

#include <stdint.h>

#ifdef __CUDACC__
#define SHARED static inline __device__
#else
#define SHARED static inline
#endif

typedef struct scale_job {
    const float *x;
    float *y;
    int64_t count;
    float factor;
} scale_job;

SHARED void scale_element(const scale_job *job, int64_t i) { job->y[i] = job->x[i] * job->factor; }

#endif
