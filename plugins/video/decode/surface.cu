// One pass crops a surface, splits its chroma, shifts its samples down and turns it upright.
#include "decode/surface.h"

template <typename Sample> __device__ static void copy_run(const surface_copy &job) {
    constexpr int RUN = SURFACE_RUN_BYTES / sizeof(Sample);
    const turned_plane &from = job.from[blockIdx.z];
    int x = (blockIdx.x * SURFACE_BLOCK_X + threadIdx.x) * RUN;
    int y = blockIdx.y * SURFACE_BLOCK_Y + threadIdx.y;
    if (x >= from.width || y >= from.height)
        return;
    const uint8_t *in = from.first + x * from.step_x + y * from.step_y;
    Sample *out = (Sample *)(job.to[blockIdx.z] + y * job.pitches[blockIdx.z]) + x;
    auto sample = [&](int i) { return __ldg((const Sample *)(in + i * from.step_x)) >> job.shift; };

    if (x + RUN > from.width || (uintptr_t)out % SURFACE_RUN_BYTES) {
        for (int i = 0; i < RUN && x + i < from.width; i++)
            out[i] = sample(i);
        return;
    }
    uint64_t run = 0;
#pragma unroll
    for (int i = 0; i < RUN; i++)
        run |= (uint64_t)sample(i) << (i * 8 * sizeof(Sample));
    *(uint64_t *)out = run;
}

extern "C" __global__ void copy_surface_8(const __grid_constant__ surface_copy job) {
    copy_run<uint8_t>(job);
}

extern "C" __global__ void copy_surface_16(const __grid_constant__ surface_copy job) {
    copy_run<uint16_t>(job);
}
