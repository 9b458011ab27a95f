// The kernels for AVX-512 with VNNI.
#include "kernels.h"

#include <immintrin.h>

#define LANES 16
typedef int32_t ints __attribute__((vector_size(64)));
typedef __m512 floats;

SHARED ints lane_numbers(void) {
    return (ints){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
}

// Reads only `count` bytes, which is less than a vector.
SHARED ints load_part(const uint8_t *from, int32_t count) {
    return (ints)_mm512_maskz_loadu_epi8((1ULL << count) - 1, from);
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

SHARED ints odd_bytes(ints v) { return (ints)_mm512_srli_epi16((__m512i)v, 8); }
SHARED ints pack(ints a, ints b) { return (ints)_mm512_packs_epi32((__m512i)a, (__m512i)b); }
SHARED ints lower_pairs(ints a, ints b) { return (ints)_mm512_min_epi16((__m512i)a, (__m512i)b); }

// With the intrinsic, GCC copies the sum to another register and back in every turn of a loop.
SHARED ints add_products(ints sum, ints a, ints b) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "vm"(b));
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

// Stores the low three bytes of each lane.
SHARED void save_triples(uint8_t *to, ints v) {
    static const int8_t order[16] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
    ints packed = permute(shuffle_bytes(v, load_repeated(order)), lane_numbers() * 4 / 3);
    _mm256_storeu_si256((__m256i *)to, _mm512_castsi512_si256((__m512i)packed));
    _mm_storeu_si128((__m128i *)(to + 32), _mm512_extracti32x4_epi32((__m512i)packed, 2));
}

SHARED void transpose(ints *v) {
    __m512i t[LANES];
    UNROLLED
    for (int32_t i = 0; i < LANES; i += 4) {
        __m512i low01 = _mm512_unpacklo_epi32((__m512i)v[i], (__m512i)v[i + 1]);
        __m512i high01 = _mm512_unpackhi_epi32((__m512i)v[i], (__m512i)v[i + 1]);
        __m512i low23 = _mm512_unpacklo_epi32((__m512i)v[i + 2], (__m512i)v[i + 3]);
        __m512i high23 = _mm512_unpackhi_epi32((__m512i)v[i + 2], (__m512i)v[i + 3]);
        t[i] = _mm512_unpacklo_epi64(low01, low23);
        t[i + 1] = _mm512_unpackhi_epi64(low01, low23);
        t[i + 2] = _mm512_unpacklo_epi64(high01, high23);
        t[i + 3] = _mm512_unpackhi_epi64(high01, high23);
    }
    UNROLLED
    for (int32_t i = 0; i < 4; i++) {
        __m512i even01 = _mm512_shuffle_i32x4(t[i], t[i + 4], 0x88);
        __m512i odd01 = _mm512_shuffle_i32x4(t[i], t[i + 4], 0xdd);
        __m512i even23 = _mm512_shuffle_i32x4(t[i + 8], t[i + 12], 0x88);
        __m512i odd23 = _mm512_shuffle_i32x4(t[i + 8], t[i + 12], 0xdd);
        v[i] = (ints)_mm512_shuffle_i32x4(even01, even23, 0x88);
        v[i + 4] = (ints)_mm512_shuffle_i32x4(odd01, odd23, 0x88);
        v[i + 8] = (ints)_mm512_shuffle_i32x4(even01, even23, 0xdd);
        v[i + 12] = (ints)_mm512_shuffle_i32x4(odd01, odd23, 0xdd);
    }
}

#include "vector.h"

const kernels avx512_kernels = {turn, across, down, widen, effect, store};
