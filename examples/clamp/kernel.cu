#include "clamp.h"

extern "C" __global__ void clamp(clamp_job job) {
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < job.count)
        clamp_element(&job, i);
}
