// The kernels for AVX2 with FMA and F16C.
#include "kernels.h"

#include <immintrin.h>

#define LANES 8
typedef int32_t ints __attribute__((vector_size(32)));
typedef __m256 floats;

SHARED ints lane_numbers(void) { return (ints){0, 1, 2, 3, 4, 5, 6, 7}; }

SHARED ints load_halves(const void *low, const void *high) {
    return (ints)_mm256_loadu2_m128i(high, low);
}

// Reads only `count` bytes for each half.
static ints load_part_halves(const void *low, const void *high, int32_t count) {
    uint8_t halves[2][16] = {0};
    memcpy(halves[0], low, (size_t)count);
    memcpy(halves[1], high, (size_t)count);
    return load_halves(halves[0], halves[1]);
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

// Each half is only 16 bytes, so its first 12 are in place.
SHARED ints spread_triples(ints v) { return v; }

SHARED ints pack_bytes(ints a, ints b) { return (ints)_mm256_packus_epi16((__m256i)a, (__m256i)b); }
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

SHARED void save_past_caches(uint8_t *to, ints v) {
    _mm256_stream_si256((__m256i *)to, (__m256i)v);
}

// Stores the first 12 of every 16 bytes.
SHARED void save_triples(uint8_t *to, ints v) {
    ints packed = permute(v, lane_numbers() * 4 / 3);
    _mm_storeu_si128((__m128i *)to, _mm256_castsi256_si128((__m256i)packed));
    _mm_storel_epi64((__m128i *)(to + 16), _mm256_extracti128_si256((__m256i)packed, 1));
}

SHARED ints zip_low(ints a, ints b) { return (ints)_mm256_unpacklo_epi32((__m256i)a, (__m256i)b); }
SHARED ints zip_high(ints a, ints b) { return (ints)_mm256_unpackhi_epi32((__m256i)a, (__m256i)b); }

// Each half is only one block of four by four, so loading has done this already.
SHARED void exchange_blocks(const ints *v) { (void)v; }

#include "vector.h"

const kernels avx2_kernels = {turn, across, down, widen_vectors, effect, store};
