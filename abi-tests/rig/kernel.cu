#include "kernel.h"

static __device__ uint64_t nanoseconds() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

extern "C" __global__ void rig_kernel(rig_work work) {
    if (work.salt == RIG_TRAP)
        __trap();
    uint64_t end = nanoseconds() + work.delay_us * 1000ULL;
    while (nanoseconds() < end) {
    }
    rig_compute(&work, threadIdx.x, blockDim.x);
}
