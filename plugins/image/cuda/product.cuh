// Products of 16-bit numbers on the tensor cores, which take bytes.
#pragma once

#include "tables.h"

// sums += weights (16 x 32) * samples (32 x 8), for the signed or the unsigned bytes of weights.
template <bool is_high> KERNEL void multiply(int32_t *sums, uint4 w, uint32_t a, uint32_t b) {
#if __CUDA_ARCH__ >= 800
#define PRODUCT(type)                                                                              \
    asm("mma.sync.aligned.m16n8k32.row.col.s32." type ".u8.s32 {%0, %1, %2, %3}, "                 \
        "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                            \
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                               \
        : "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w), "r"(a), "r"(b))
#else // Turing does a quarter of it at a time.
#define QUARTER(type, d, w, s)                                                                     \
    asm("mma.sync.aligned.m8n8k16.row.col.s32." type ".u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"     \
        : "+r"(sums[d]), "+r"(sums[(d) + 1])                                                       \
        : "r"(w), "r"(s))
#define PRODUCT(type)                                                                              \
    QUARTER(type, 0, w.x, a);                                                                      \
    QUARTER(type, 2, w.y, a);                                                                      \
    QUARTER(type, 0, w.z, b);                                                                      \
    QUARTER(type, 2, w.w, b)
#endif
    if (is_high) {
        PRODUCT("s8");
    } else {
        PRODUCT("u8");
    }
}

// Sums of products of bytes, by the power of 256 that they count for.
struct partial_sums {
    int32_t by_power[3][4];

    // `power` is 1 for the high bytes of samples.
    __device__ __forceinline__ void add(const uint4 *weights, int32_t power, uint32_t a,
                                        uint32_t b) {
        multiply<true>(by_power[power + 1], weights[0], a, b);
        multiply<false>(by_power[power], weights[1], a, b);
    }

    __device__ __forceinline__ int32_t total(int32_t i) const {
        return ((uint32_t)by_power[2][i] * 256 + by_power[1][i]) * 256 + by_power[0][i];
    }
};

// As __byte_perm, less the instruction that masks a selector.
KERNEL uint32_t pick_bytes(uint32_t a, uint32_t b, uint32_t selector) {
    uint32_t picked;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(a), "r"(b), "r"(selector));
    return picked;
}

// One product's weights: the lane's high bytes, then its low ones.
KERNEL void load_weights(const uint4 *from, uint4 *weights) {
    weights[0] = __ldg(from);
    weights[1] = __ldg(from + STEP_PIECES / 2);
}
