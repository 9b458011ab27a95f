#include "probe.h"

extern "C" __global__ void probe_kernel(probe_work work) {
    for (int i = 0; i < work.delay_us; i++)
        __nanosleep(1000);
    for (int64_t i = threadIdx.x; i < work.count; i += blockDim.x)
        work.out[i] = PROBE_ELEMENT(work, i);
}
