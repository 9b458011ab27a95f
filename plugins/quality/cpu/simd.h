// The vectors of AVX-512 or of AVX2, whichever this is compiled for. Arithmetic, shifts and
// comparisons use C's operators; here is what they cannot say.
#ifndef QUALITY_CPU_SIMD_H
#define QUALITY_CPU_SIMD_H

#include "method/task.h"

#include <immintrin.h>
#include <string.h>

#ifdef __AVX512F__
#define LANES 16
#define SIMD(name) _mm512_##name
typedef __m512i native;
typedef __m256i half_native;
#else
#define LANES 8
#define SIMD(name) _mm256_##name
typedef __m256i native;
typedef __m128i half_native;
#endif

typedef uint32_t words __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint64_t longs __attribute__((vector_size(4 * LANES)));
typedef float floats __attribute__((vector_size(4 * LANES)));

// A word often holds a pair of 16-bit halves.
INLINE words load_pairs(const uint16_t *from) {
    words v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE words load_widened(const uint16_t *from) {
    half_native v;
    memcpy(&v, from, sizeof v);
    return (words)SIMD(cvtepu16_epi32)(v);
}

INLINE words low_products(words a, words b) {
    return (words)SIMD(mullo_epi16)((native)a, (native)b);
}

INLINE words high_products(words a, words b) {
    return (words)SIMD(mulhi_epu16)((native)a, (native)b);
}

INLINE longs even_products(words a, words b) {
    return (longs)SIMD(mul_epu32)((native)a, (native)b);
}

INLINE floats splat(float value) { return SIMD(set1_ps)(value); }
INLINE floats least(floats a, floats b) { return SIMD(min_ps)(a, b); }
INLINE floats most(floats a, floats b) { return SIMD(max_ps)(a, b); }
INLINE floats to_floats(words v) { return SIMD(cvtepi32_ps)((native)v); }

#ifdef __AVX512F__

typedef __mmask16 mask;
INLINE mask below(floats a, floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
INLINE floats choose(mask m, floats yes, floats no) { return _mm512_mask_blend_ps(m, no, yes); }

// Adds the dot product of each signed pair with `taps`.
INLINE words add_dot(words sum, words pairs, words taps) {
    // GCC copies the sum around the intrinsic, which costs a quarter of the filter's time.
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(pairs), "v"(taps));
    return sum;
}

INLINE words high_words(longs even, longs odd) {
    return (words)_mm512_mask_shuffle_epi32((native)odd, 0x5555, (native)even, _MM_PERM_DDBB);
}

// The low halves of all words, and then the high halves.
INLINE words sort_halves(words v) {
    const words order = {0x020000, 0x060004, 0x0a0008, 0x0e000c, 0x120010, 0x160014,
                         0x1a0018, 0x1e001c, 0x030001, 0x070005, 0x0b0009, 0x0f000d,
                         0x130011, 0x170015, 0x1b0019, 0x1f001d};
    return (words)_mm512_permutexvar_epi16((native)order, (native)v);
}

INLINE void store_halves(words v, uint16_t *low, uint16_t *high) {
    native sorted = (native)sort_halves(v);
    if (low)
        _mm256_storeu_si256((half_native *)low, _mm512_castsi512_si256(sorted));
    _mm256_storeu_si256((half_native *)high, _mm512_extracti64x4_epi64(sorted, 1));
}

#else

typedef floats mask;
INLINE mask below(floats a, floats b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
INLINE floats choose(mask m, floats yes, floats no) { return _mm256_blendv_ps(no, yes, m); }

INLINE words add_dot(words sum, words pairs, words taps) {
    sum += (words)_mm256_madd_epi16((native)pairs, (native)taps);
    // Keeps the compiler from putting the additions off, and spilling the products meanwhile.
    __asm__("" : "+x"(sum));
    return sum;
}

INLINE words high_words(longs even, longs odd) {
    return (words)_mm256_blend_epi32((native)(even >> 32), (native)odd, 0xaa);
}

INLINE void store_halves(words v, uint16_t *low, uint16_t *high) {
    const words order = {0x05040100, 0x0d0c0908, 0x07060302, 0x0f0e0b0a,
                         0x05040100, 0x0d0c0908, 0x07060302, 0x0f0e0b0a};
    native sorted = _mm256_permute4x64_epi64(_mm256_shuffle_epi8((native)v, (native)order), 0xd8);
    if (low)
        _mm_storeu_si128((half_native *)low, _mm256_castsi256_si128(sorted));
    _mm_storeu_si128((half_native *)high, _mm256_extracti128_si256(sorted, 1));
}

#endif

#endif
