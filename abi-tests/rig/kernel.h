// The one kernel of the ordering tests, for the CPU, the simulator and real GPUs. Its result
// depends on every operand and on their order, so a stale or overwritten one shows.
#ifndef VP_RIG_KERNEL_H
#define VP_RIG_KERNEL_H

#include <stdint.h>

#ifdef __CUDACC__
#define RIG_ANYWHERE __host__ __device__
#else
#define RIG_ANYWHERE
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define RIG_KERNEL "rig_kernel" // launch one block of RIG_THREADS
#define RIG_THREADS 256
#define RIG_TRAP 0xdeadbeefU // a salt that makes the kernel fault

// out[i] = rig_mix(a[i], b[i], salt), with i for a missing `a` and 0 for a missing `b`.
typedef struct rig_work {
    uint32_t *out;
    const uint32_t *a;
    const uint32_t *b;
    int32_t count;
    uint32_t salt;
    int32_t delay_us; // a real GPU waits this long before it touches anything
    int32_t mark;     // if not 0, names the launch for sim_api.ordered
} rig_work;

RIG_ANYWHERE static inline uint32_t rig_mix(uint32_t a, uint32_t b, uint32_t salt) {
    uint32_t x = a * 0x9e3779b1U + b * 0x85ebca6bU + salt;
    return x ^ x >> 15;
}

RIG_ANYWHERE static inline void rig_compute(const rig_work *work, int32_t first, int32_t step) {
    for (int32_t i = first; i < work->count; i += step)
        work->out[i] =
            rig_mix(work->a ? work->a[i] : (uint32_t)i, work->b ? work->b[i] : 0, work->salt);
}

// What to load the kernel from. NULL for a real GPU in a build without nvcc.
const void *rig_image(int simulated);

#ifdef __cplusplus
}
#endif

#endif
