// The kernels for AVX2 with FMA and F16C.
#include "kernels.h"

#include <immintrin.h>

#define LANES 8
typedef int32_t ints __attribute__((vector_size(32)));
typedef __m256 floats;

SHARED ints lane_numbers(void) { return (ints){0, 1, 2, 3, 4, 5, 6, 7}; }

// Reads only `count` bytes, which is less than a vector.
static ints load_part(const uint8_t *from, int32_t count) {
    ints v = {0};
    memcpy(&v, from, (size_t)count);
    return v;
}

SHARED ints load_repeated(const int8_t *sixteen) {
    return (ints)_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)sixteen));
}

SHARED ints shuffle_bytes(ints v, ints order) {
    return (ints)_mm256_shuffle_epi8((__m256i)v, (__m256i)order);
}

SHARED ints permute(ints v, ints order) {
    return (ints)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)order);
}

SHARED ints odd_bytes(ints v) { return (ints)_mm256_srli_epi16((__m256i)v, 8); }
SHARED ints pack(ints a, ints b) { return (ints)_mm256_packs_epi32((__m256i)a, (__m256i)b); }
SHARED ints lower_pairs(ints a, ints b) { return (ints)_mm256_min_epi16((__m256i)a, (__m256i)b); }

SHARED ints add_products(ints sum, ints a, ints b) {
    return sum + (ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

SHARED floats multiply_add(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
SHARED floats round_down(floats v) { return _mm256_floor_ps(v); }

SHARED floats clamp_floats(floats v, floats top) {
    return _mm256_min_ps(_mm256_max_ps(v, _mm256_setzero_ps()), top);
}

SHARED __m128i to_shorts(ints v) {
    return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)v),
                            _mm256_extracti128_si256((__m256i)v, 1));
}

SHARED void save_bytes(uint8_t *to, ints v) {
    _mm_storel_epi64((__m128i *)to, _mm_packus_epi16(to_shorts(v), to_shorts(v)));
}

SHARED void save_shorts(uint8_t *to, ints v) { _mm_storeu_si128((__m128i *)to, to_shorts(v)); }

SHARED void save_halves(uint8_t *to, floats v) {
    _mm_storeu_si128((__m128i *)to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

// Stores the low three bytes of each lane.
SHARED void save_triples(uint8_t *to, ints v) {
    static const int8_t order[16] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
    ints packed = permute(shuffle_bytes(v, load_repeated(order)), lane_numbers() * 4 / 3);
    _mm_storeu_si128((__m128i *)to, _mm256_castsi256_si128((__m256i)packed));
    _mm_storel_epi64((__m128i *)(to + 16), _mm256_extracti128_si256((__m256i)packed, 1));
}

SHARED void transpose(ints *v) {
    __m256i t[LANES];
    UNROLLED
    for (int32_t i = 0; i < LANES; i += 4) {
        __m256i low01 = _mm256_unpacklo_epi32((__m256i)v[i], (__m256i)v[i + 1]);
        __m256i high01 = _mm256_unpackhi_epi32((__m256i)v[i], (__m256i)v[i + 1]);
        __m256i low23 = _mm256_unpacklo_epi32((__m256i)v[i + 2], (__m256i)v[i + 3]);
        __m256i high23 = _mm256_unpackhi_epi32((__m256i)v[i + 2], (__m256i)v[i + 3]);
        t[i] = _mm256_unpacklo_epi64(low01, low23);
        t[i + 1] = _mm256_unpackhi_epi64(low01, low23);
        t[i + 2] = _mm256_unpacklo_epi64(high01, high23);
        t[i + 3] = _mm256_unpackhi_epi64(high01, high23);
    }
    UNROLLED
    for (int32_t i = 0; i < 4; i++) {
        v[i] = (ints)_mm256_permute2x128_si256(t[i], t[i + 4], 0x20);
        v[i + 4] = (ints)_mm256_permute2x128_si256(t[i], t[i + 4], 0x31);
    }
}

#include "vector.h"

const kernels avx2_kernels = {turn, across, down, widen, effect, store};
