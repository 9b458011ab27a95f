// The kernels for AVX-512 with VNNI.
#include "kernels.h"

#include <immintrin.h>

#define LANES 16
typedef int32_t ints __attribute__((vector_size(64)));
typedef __m512 floats;

SHARED ints lane_numbers(void) {
    return (ints){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
}

SHARED ints join(__m256i low, __m256i high) {
    return (ints)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

SHARED ints load_halves(const void *low, const void *high) {
    return join(_mm256_loadu_si256(low), _mm256_loadu_si256(high));
}

// Reads only `count` bytes for each half.
SHARED ints load_part_halves(const void *low, const void *high, int32_t count) {
    uint32_t mask = (1U << count) - 1;
    return join(_mm256_maskz_loadu_epi8(mask, low), _mm256_maskz_loadu_epi8(mask, high));
}

SHARED ints load_repeated(const int8_t *sixteen) {
    return (ints)_mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)sixteen));
}

SHARED ints shuffle_bytes(ints v, ints order) {
    return (ints)_mm512_shuffle_epi8((__m512i)v, (__m512i)order);
}

SHARED ints permute(ints v, ints order) {
    return (ints)_mm512_permutexvar_epi32((__m512i)order, (__m512i)v);
}

// Gives each 16 bytes the next 12 of its half.
SHARED ints spread_triples(ints v) {
    return permute(v, (ints){0, 1, 2, 3, 3, 4, 5, 6, 8, 9, 10, 11, 11, 12, 13, 14});
}

SHARED ints pack_bytes(ints a, ints b) { return (ints)_mm512_packus_epi16((__m512i)a, (__m512i)b); }
SHARED ints odd_bytes(ints v) { return (ints)_mm512_srli_epi16((__m512i)v, 8); }
SHARED ints pack(ints a, ints b) { return (ints)_mm512_packs_epi32((__m512i)a, (__m512i)b); }
SHARED ints lower_pairs(ints a, ints b) { return (ints)_mm512_min_epi16((__m512i)a, (__m512i)b); }

// With the intrinsic, GCC copies the sum to another register and back in every turn of a loop.
SHARED ints add_products(ints sum, ints a, ints b) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

SHARED floats multiply_add(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
SHARED floats round_down(floats v) { return _mm512_floor_ps(v); }

SHARED floats clamp_floats(floats v, floats top) {
    return _mm512_min_ps(_mm512_max_ps(v, _mm512_setzero_ps()), top);
}

SHARED void save_bytes(uint8_t *to, ints v) {
    _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8((__m512i)v));
}

SHARED void save_shorts(uint8_t *to, ints v) {
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtepi32_epi16((__m512i)v));
}

SHARED void save_halves(uint8_t *to, floats v) {
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

SHARED void save_past_caches(uint8_t *to, ints v) {
    _mm512_stream_si512((__m512i *)to, (__m512i)v);
}

// Stores the first 12 of every 16 bytes.
SHARED void save_triples(uint8_t *to, ints v) {
    ints packed = permute(v, lane_numbers() * 4 / 3);
    _mm256_storeu_si256((__m256i *)to, _mm512_castsi512_si256((__m512i)packed));
    _mm_storeu_si128((__m128i *)(to + 32), _mm512_extracti32x4_epi32((__m512i)packed, 2));
}

SHARED ints zip_low(ints a, ints b) { return (ints)_mm512_unpacklo_epi32((__m512i)a, (__m512i)b); }
SHARED ints zip_high(ints a, ints b) { return (ints)_mm512_unpackhi_epi32((__m512i)a, (__m512i)b); }

// Ends a transposition whose blocks of four by four are done.
SHARED void exchange_blocks(ints *v) {
    UNROLLED
    for (int32_t i = 0; i < 4; i++) {
        __m512i upper = (__m512i)v[i];
        __m512i lower = (__m512i)v[i + 4];
        v[i] = (ints)_mm512_shuffle_i32x4(upper, lower, 0x88);
        v[i + 4] = (ints)_mm512_shuffle_i32x4(upper, lower, 0xdd);
    }
}

#include "vector.h"

const kernels avx512_kernels = {turn, across, down, widen_vectors, effect, store};
