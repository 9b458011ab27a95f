// What the host hands to the CUDA kernels.
//
// Resampling is two products with banded matrices, which the tensor cores do in integers: weights
// and 16-bit samples are split into bytes. A warp makes one tile of the result. For each tile of an
// axis, a table holds the band as the fragments that the matrix instruction takes.
#ifndef IMAGE_CUDA_TABLES_H
#define IMAGE_CUDA_TABLES_H

#include "../effect.h"

#define TILE 16        // outputs on each side of a tile
#define DEPTH 32       // samples that one product takes
#define PIECE 16       // bytes that a thread loads at once; tables are measured in these too
#define CHUNK 64       // bytes of a row that a warp loads at once
#define STEP_PIECES 64 // the weights of one product: each lane's high bytes, then the low ones
#define WARPS 4        // in a block
#define THREADS (32 * WARPS)
#define INPUT_SLOTS (2 * THREADS) // pieces of shared memory for each input
#define TIDY_CHANNELS 3
#define BUILD_THREADS 64
#define FEW_JOBS 4
#define MANY_JOBS 64

// How a row's bytes reach the first product. Weights of zero hide any other channels.
enum {
    READ_BYTES,     // every byte is a sample
    READ_PAIRS,     // each two bytes are samples of two inputs, as in NV12
    READ_WIDE,      // each two bytes are a sample
    READ_UNFILTERED // there is nothing to resample, and no table
};

// Each of these has a kernel. A batch goes to the first that can do all of its jobs.
enum {
    JOBS_NEAR, // tidy, and no tile reaches further across than one chunk
    JOBS_TIDY, // of aligned rows, with at most three channels and no effect
    JOBS_ANY
};

// The samples that a tile may need.
typedef struct reach {
    int32_t first;
    int32_t last;
} reach;

// How to use a table. A tile's reach is computed, which is quicker than loading it.
typedef struct table_place {
    float first; // for tile 0
    float last;
    float step; // from one tile to the next
    float first_at_least;
    float first_at_most;
    float last_at_least;
    float last_at_most;
    uint32_t weights; // where they start in the memory of the batch
    uint32_t pieces;  // for each tile
    uint32_t reserved[3];
} table_place;

SHARED reach reach_of(const table_place *p, int32_t tile) {
    float first = fmaf((float)tile, p->step, p->first);
    float last = fmaf((float)tile, p->step, p->last);
    reach r = {(int32_t)fminf(fmaxf(first, p->first_at_least), p->first_at_most),
               (int32_t)fminf(fmaxf(last, p->last_at_least), p->last_at_most)};
    return r;
}

// What a table is built from. A unit is what one weight applies to: a row, a byte or two bytes.
typedef struct table {
    axis axis;
    int32_t unit_bytes; // 0 going down
    int32_t stride;     // units from one sample to the next
    int32_t offset;     // the unit of the first sample
    table_place place;
} table;

typedef struct device_input {
    table_place x;
    table_place y;
    int64_t pitch;
    int32_t plane;
    int32_t read; // READ_*
    int32_t pixel_bytes;
    int32_t channel_byte; // within a pixel
    int32_t row_bytes;    // nothing past these is needed
    int32_t input;        // the recipe's number for it
} __attribute__((aligned(PIECE))) device_input;

typedef struct device_recipe {
    // Its matrix is divided by top + 1, since clamping to 1 is free. That is a power of two, so
    // the sums round as the CPU's do.
    recipe recipe;
    uint64_t row_of_tile; // a tile's number times this, over 2^40, is its row
    uint32_t tiles_across;
    uint32_t tiles;
    int32_t input_count; // a pair counts once
    device_input inputs[MAX_CHANNELS];
} device_recipe;

// The memory of a batch holds its recipes, then the tone curves if any needs them, then tables.
typedef struct build_params {
    const void *head; // to be copied to the start of `memory`
    const table *tables;
    void *memory;
    int32_t head_pieces;
    int32_t table_count;
} build_params;

typedef struct launch_head {
    const void *memory;
    const float *curves;
    const job *more_jobs; // all of them, if there are more than MANY_JOBS
    int64_t shares_tiles; // each block has one tile, and not one for each warp
} launch_head;

// Jobs travel as parameters, which saves a copy, but long parameters make a launch slower.
typedef struct few_jobs {
    launch_head head;
    job jobs[FEW_JOBS];
} few_jobs;

typedef struct many_jobs {
    launch_head head;
    job jobs[MANY_JOBS];
} many_jobs;

// Whether a plane can be read in whole pieces. The last of a row may reach past it, but never
// out of the aligned 16 bytes in which the row ends.
SHARED int is_tidy_plane(const uint8_t *data, int64_t pitch) {
    return ((uintptr_t)data | (uint64_t)pitch) % PIECE == 0 && (uint64_t)pitch <= UINT32_MAX;
}

SHARED int32_t tiles_of(const recipe *r) {
    return divide_up(r->width, TILE) * divide_up(r->height, TILE);
}

#endif
