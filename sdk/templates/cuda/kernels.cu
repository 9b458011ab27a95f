#include "scale.h"

extern "C" __global__ void scale(scale_job job) {
    const int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < job.count)
        scale_element(&job, i);
}
