// What the CPU and the GPU share, so that they cannot disagree.
#ifndef CLAMP_H
#define CLAMP_H

#include <stdint.h>

#ifdef __CUDACC__
#define SHARED static inline __device__
#else
#define SHARED static inline
#endif

typedef struct clamp_job {
    const float *in;
    float *out;
    int64_t count;
    float low;
    float high;
} clamp_job;

SHARED void clamp_element(const clamp_job *job, int64_t i) {
    float value = job->in[i];
    job->out[i] = value < job->low ? job->low : value > job->high ? job->high : value;
}

#endif
