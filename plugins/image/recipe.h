// The one kind of work that every kernel does. An operator turns each picture into a few jobs.
//
// A job resamples up to four channels to one grid, across and then down, mixes them by a matrix,
// rounds them to levels and stores them. Resampling is integer arithmetic, the same on any device:
// weights have WEIGHT_BITS fractional bits, and between the two passes samples are clamped to their
// range, as Pillow's are, and kept at the top of 16 bits.
#ifndef IMAGE_RECIPE_H
#define IMAGE_RECIPE_H

#include <string.h>
#include <vp_abi/picture.h>

// For code that the CPU and CUDA share. KERNEL is for what CUDA's host side never calls.
#ifdef __CUDACC__
#define SHARED static inline __host__ __device__
#define KERNEL static __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#else
#define SHARED static inline __attribute__((always_inline))
#define KERNEL SHARED
#define UNROLLED _Pragma("GCC unroll 16")
#endif

#define MAX_CHANNELS 4
#define WEIGHT_BITS 14
// A resampled sample reaches the matrix as (sample at the top of 16 bits - MIDDLE) << WEIGHT_BITS.
#define MIDDLE 32768

enum { FILTER_NEAREST, FILTER_BILINEAR, FILTER_BICUBIC, FILTER_LANCZOS };

// What happens to a pixel between resampling and the matrix; effect.h has the arithmetic.
enum { EFFECT_NONE, EFFECT_PQ, EFFECT_HLG, EFFECT_PREMULTIPLY, EFFECT_UNPREMULTIPLY };

// Where the outputs of one direction lie in a plane, whose sample k covers [k, k + 1).
// Recipes are compared as bytes, so these structs have no padding.
typedef struct axis {
    double start; // output i is centred on start + (skip + i + 0.5) * step
    double step;
    int32_t skip;
    int32_t count; // of outputs
    int32_t low;   // only samples from low to high - 1 are read
    int32_t high;
    int16_t filter;
    int16_t antialias; // the filter widens with the step
    int32_t flip;      // outputs come in reverse order
} axis;

typedef struct source_plane {
    axis x;
    axis y;
    int64_t pitch;
    int32_t channels; // interleaved in each position
    int32_t used;     // how many of them, from the first, are inputs
} source_plane;

// Everything about a job but its addresses, so that the pictures of a video share one.
typedef struct recipe {
    int32_t width; // of the result
    int32_t height;

    source_plane planes[MAX_CHANNELS];
    int32_t plane_count;
    int32_t inputs;  // the sum of the planes' `used`
    int32_t wide;    // samples take two bytes
    int32_t lift;    // the shift that puts a sample at the top of 16 bits
    int32_t ceiling; // the largest sample, after that shift

    int32_t effect;
    float before_effect[MAX_CHANNELS][MAX_CHANNELS + 1]; // gives R, G, B, A from 0 to 1
    float to_bt709[3][3]; // tone mapping takes light to those primaries by this

    // level = floor(clamp(matrix * inputs, 0, top)); the last column is a constant.
    float matrix[MAX_CHANNELS][MAX_CHANNELS + 1];
    float top;
    // What is stored is level * gain + bias for floats, and level << drop for integers.
    float gain[MAX_CHANNELS];
    float bias[MAX_CHANNELS];
    int32_t drop;

    uint32_t dtype;
    int32_t outputs;
    int32_t interleaved; // all outputs are in the first plane; otherwise each has its own
    int64_t pitches[MAX_CHANNELS];
} recipe;

typedef struct job {
    const uint8_t *from[MAX_CHANNELS];
    uint8_t *to[MAX_CHANNELS];
    int64_t recipe; // an index into the work's recipes
} job;

// The jobs of one call, which are independent of each other.
typedef struct work {
    recipe *recipes;
    job *jobs;
    int64_t recipe_count;
    int64_t job_count;
    int64_t recipe_room;
    int64_t job_room;
} work;

SHARED int32_t smaller(int32_t a, int32_t b) { return a < b ? a : b; }
SHARED int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }
SHARED int32_t divide_up(int32_t a, int32_t b) { return (a + b - 1) / b; }

// Rounds to the nearest, and halves to even.
SHARED uint32_t drop_bits(uint32_t bits, int32_t count) {
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

// Whether the outputs are simply the samples from `first_sample` on.
SHARED int is_copied(const axis *a) {
    return a->filter == FILTER_NEAREST && a->step == 1 && !a->flip && a->start == (int32_t)a->start;
}

SHARED int is_unfiltered(const source_plane *p) { return is_copied(&p->x) && is_copied(&p->y); }

SHARED int32_t first_sample(const axis *a) { return (int32_t)a->start + a->skip; }

static inline int same_bytes(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

#endif
