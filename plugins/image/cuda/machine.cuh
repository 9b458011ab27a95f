// The instructions that CUDA C has no words for, and their stand-ins on Turing.
#pragma once

#include "tables.h"

#define METHOD __device__ __forceinline__
// Keeps registers apart, and saves compiling the function for each kernel.
#define SUBROUTINE static __device__ __noinline__

// sums += signed weights (16 x 16) * unsigned samples (16 x 8), all bytes.
KERNEL void multiply_16(int32_t *sums, uint2 w, uint32_t samples) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.u8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(w.x), "r"(w.y), "r"(samples));
#else
    UNROLLED
    for (int32_t i = 0; i < 4; i += 2)
        asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+r"(sums[i]), "+r"(sums[i + 1])
            : "r"(i ? w.y : w.x), "r"(samples));
#endif
}

// Two of those at once.
KERNEL void multiply_32(int32_t *sums, uint4 w, uint32_t first, uint32_t second) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w), "r"(first), "r"(second));
#else
    multiply_16(sums, {w.x, w.y}, first);
    multiply_16(sums, {w.z, w.w}, second);
#endif
}

// As __byte_perm, less the instruction that masks a selector.
KERNEL uint32_t pick_bytes(uint32_t a, uint32_t b, uint32_t selector) {
    uint32_t picked;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(a), "r"(b), "r"(selector));
    return picked;
}

KERNEL uint32_t shared_address(const void *place) { return __cvta_generic_to_shared(place); }

template <typename T> KERNEL T *at_shared_address(uint32_t address) {
    return static_cast<T *>(__cvta_shared_to_generic(address));
}

#if __CUDA_ARCH__ >= 800

// Starts copying an aligned piece to shared memory.
KERNEL void copy_piece(uint8_t *to, uintptr_t from) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;"
                 :
                 : "r"(shared_address(to)), "l"(from));
}

KERNEL void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// In shared memory. A round ends when `count` threads have arrived.
struct barrier {
    uint64_t state;

    METHOD void open(uint32_t count) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(count)
                     : "memory");
    }

    METHOD void close() {
        asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(shared_address(this)) : "memory");
    }

    METHOD void arrive() {
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
    }

    // Arrives once the thread's copies have.
    METHOD void arrive_with_copies() {
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(this))
                     : "memory");
    }

    METHOD bool has_ended(uint32_t round) {
#if __CUDA_ARCH__ >= 900
#define POLL "try_wait" // which sleeps for a while
#else
#define POLL "test_wait"
#endif
        uint32_t ended;
        asm volatile("{.reg .pred p; mbarrier." POLL ".parity.shared.b64 p, [%1], %2; "
                     "selp.u32 %0, 1, 0, p;}"
                     : "=r"(ended)
                     : "r"(shared_address(this)), "r"(round % 2)
                     : "memory");
        return ended;
    }
};

#else

KERNEL void copy_piece(uint8_t *to, uintptr_t from) {
    *reinterpret_cast<uint4 *>(to) = __ldg(reinterpret_cast<const uint4 *>(from));
}

KERNEL void finish_copies() {}

struct barrier {
    uint32_t arrivals;
    uint32_t each_round;

    METHOD void open(uint32_t count) { *this = {0, count}; }
    METHOD void close() {}

    METHOD void arrive() {
        __threadfence_block();
        atomicAdd(&arrivals, 1);
    }

    METHOD void arrive_with_copies() { arrive(); }

    METHOD bool has_ended(uint32_t round) {
        bool ended = *static_cast<volatile uint32_t *>(&arrivals) >= (round + 1) * each_round;
        __threadfence_block();
        return ended;
    }
};

#endif

KERNEL void await(barrier &b, uint32_t round) {
    while (!b.has_ended(round)) {
#if __CUDA_ARCH__ < 900
        __nanosleep(32);
#endif
    }
    __syncwarp();
}
