// What the host hands to the CUDA kernels.
//
// Resampling is two products with banded matrices, which the tensor cores do in integers: weights
// and 16-bit samples are split into bytes. For each tile of an axis, a table holds the weights as
// the fragments that the matrix instruction takes.
//
// tile   what a warp makes at a time
// strip  a few columns of tiles, one for each of a block's warps
// band   a few rows of tiles, for which a block takes each plane once
// patch  some bands of a strip: what a block makes in one go
// stage  some rows of a plane, as far as a strip needs them, in a slot of shared memory
#ifndef IMAGE_CUDA_TABLES_H
#define IMAGE_CUDA_TABLES_H

#include "../effect.h"

#define TILE 16       // outputs on each side
#define STEP 32       // pixels that one product across takes
#define GROUP_ROWS 16 // rows that one product down takes
#define RUN_PIXELS 4  // neighbours that a lane takes; a tile's first step starts on a multiple

#define PIECE 16        // bytes that a thread copies at once; tables are measured in these too
#define STEP_PIECES 64  // the weights across for one step: each lane's high bytes, then its low
#define GROUP_PIECES 32 // the weights down for one group

#define WARPS 4                   // that make tiles, in a block
#define THREADS (32 * WARPS + 32) // one more warp fills the stages
#define BLOCKS 4                  // on a multiprocessor, which sets how many registers a thread has
#define BUILD_THREADS 64

#define MOST_SLOTS 4 // one is being read while the others are filled
#define MOST_BAND_TILES 4
#define MOST_PATCH_BANDS 8
#define MOST_TILES_DOWN (MOST_BAND_TILES * MOST_PATCH_BANDS)
#define FEW_JOBS 4
#define MANY_JOBS 64

// The samples that a tile may need.
typedef struct reach {
    int32_t first;
    int32_t last;
} __attribute__((aligned(8))) reach;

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
} table_place;

SHARED reach reach_of(const table_place *p, int32_t tile) {
    float first = fmaf((float)tile, p->step, p->first);
    float last = fmaf((float)tile, p->step, p->last);
    reach r = {(int32_t)fminf(fmaxf(first, p->first_at_least), p->first_at_most),
               (int32_t)fminf(fmaxf(last, p->last_at_least), p->last_at_most)};
    return r;
}

// What a table is built from.
typedef struct table {
    axis axis;
    int32_t is_down;
    int32_t pieces; // for each tile
    table_place place;
} table;

typedef struct device_plane {
    table_place x;
    table_place y;

    int64_t pitch;
    int32_t stage_rows;
    int32_t chunk_bytes; // a strip that needs more of a row than this takes it in several stages

    int32_t stage_pitch;
    int32_t stage_groups; // whose weights down follow the rows
    int32_t pixel_bytes;

    int32_t steps;  // for each tile; 0 if there is nothing to resample, and no table
    int32_t groups; // for each tile
    int32_t first_input;
    int32_t used;
} __attribute__((aligned(PIECE))) device_plane;

typedef struct device_recipe {
    // Its matrix is divided by top + 1, since clamping to 1 is free. That is a power of two, so
    // the sums round as the CPU's do.
    recipe recipe;
    device_plane planes[MAX_CHANNELS];
    int32_t tiles_across;
    int32_t tiles_down;
    int32_t band_tiles; // more than 1 only if one stage holds a plane's rows for all of them
    int32_t slot_bytes;
    int32_t slots;
    // If `is_mixed_early`, the only plane's three channels become one input by this row.
    int32_t is_mixed_early;
    float early_mix[MAX_CHANNELS + 1];
} device_recipe;

// Shared memory holds a block's state, its stages, and the finished inputs of a band as floats.
#define BLOCK_STATE_BYTES 2816
#define SYSTEM_SHARED_BYTES 1024             // that CUDA keeps for each block
#define HALF_SLOTS (32 * WARPS)              // pieces, for one input of half a row of tiles
#define INPUT_BYTES (2 * HALF_SLOTS * PIECE) // for a whole row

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
    int32_t strip_tiles;  // at most WARPS
    int32_t patch_bands;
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

#endif
