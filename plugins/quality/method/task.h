// What the operators ask of a device: sums over two planes. Shared by the C and the CUDA code.
#ifndef QUALITY_TASK_H
#define QUALITY_TASK_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define INLINE static __device__ __forceinline__
#define TABLE static __device__ const
#define UNROLLED _Pragma("unroll")
#else
#define INLINE static inline __attribute__((always_inline))
#define TABLE static const
#endif
#ifndef UNROLLED
#define UNROLLED _Pragma("GCC unroll 20")
#endif

typedef struct plane_view {
    const uint8_t *data;
    int64_t pitch; // in bytes
    int32_t width;
    int32_t height;
    uint8_t bytes; // of a sample: 1 or 2, and 4 in the planes that kernels make for themselves
    uint8_t step;  // 2 where two channels are interleaved, else 1
    uint8_t shift; // to the left, which puts a sample at the top of 16 bits
    uint8_t depth;
} plane_view;

typedef enum metric_id { PSNR, SSIM, VIF, ADM, MOTION } metric_id;

#define SCALES 4
#define BANDS 3
#define MAX_LIMITS 4

// The gain limits of the models in use. They share all the work before the last step.
typedef struct gain_limits {
    int32_t count;
    float value[MAX_LIMITS];
} gain_limits;

// A quotient is a denominator followed by a numerator for each gain limit.
#define QUOTIENT (1 + MAX_LIMITS)
#define MAX_SUMS (SCALES * BANDS * QUOTIENT)

typedef struct task {
    metric_id metric;
    plane_view x; // the reference
    plane_view y; // the distorted plane, of the same size; for MOTION, the next reference
    gain_limits limits;
    // PSNR, SSIM and MOTION give one sum, VIF a quotient for each scale, and ADM a quotient for
    // each band of each scale.
    double sums[MAX_SUMS];
} task;

// Each frame has the same kinds of task, in a row. One whose x has no data is left out.
typedef struct task_table {
    task *tasks;
    int64_t frames;
    int32_t kinds;
} task_table;

// Kernels see every depth alike: as 8 bits with 8 more after the point.
INLINE uint16_t sample_at(const plane_view *p, int x, int y) {
    const uint8_t *row = p->data + y * p->pitch;
    int at = x * p->step;
    return (uint16_t)((p->bytes == 1 ? row[at] : ((const uint16_t *)row)[at]) << p->shift);
}

INLINE int lesser(int a, int b) { return a < b ? a : b; }
INLINE int greater(int a, int b) { return a > b ? a : b; }

// Unlike fminf and fmaxf, which must handle NaN, these are one vector instruction.
INLINE float lesser_f(float a, float b) { return a < b ? a : b; }
INLINE float greater_f(float a, float b) { return a > b ? a : b; }

// Three ways to fold an index back into 0..n-1, named for the edge samples that they repeat.
typedef enum folding { REPEAT_NONE, REPEAT_LAST, REPEAT_BOTH } folding;

INLINE int fold(int i, int n, folding rule) {
    if (i < 0)
        return rule == REPEAT_BOTH ? -1 - i : -i;
    if (i >= n)
        return rule == REPEAT_NONE ? 2 * n - 2 - i : 2 * n - 1 - i;
    return i;
}

// A plane that a kernel makes, without its memory. Rows have room for a vector past their end.
INLINE plane_view own_plane(int width, int height, int bytes) {
    const int64_t spare = 32;
    plane_view p = {0, (width / spare + 2) * spare * bytes, width, height, (uint8_t)bytes, 1, 0,
                    16};
    return p;
}

INLINE void *own_row(const plane_view *p, int y) { return (void *)(p->data + y * p->pitch); }

#endif
