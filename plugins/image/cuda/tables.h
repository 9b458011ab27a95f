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
#ifndef WARPS
#define WARPS 4 // in a block
#endif
#define BUILD_THREADS 64
#define INLINE_JOBS 64

// How a row's bytes reach the first product. Weights of zero hide any other channels.
enum {
    READ_BYTES,     // every byte is a sample
    READ_EVEN,      // the first of each two bytes, as for the U of NV12
    READ_ODD,       // the second
    READ_WIDE,      // each two bytes are a sample
    READ_UNFILTERED // there is nothing to resample, and no table
};

// The samples of one tile: its first and last row, or the offsets of its first and last piece.
typedef struct reach {
    int32_t first;
    int32_t last;
} reach;

// Where a table lies in the memory of a batch.
typedef struct table_place {
    uint32_t reaches;
    uint32_t weights;
    int32_t steps; // products that each tile has room for
} table_place;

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
    int32_t plane;
    int32_t channel;
    int32_t read; // READ_*
    int32_t row_bytes;
} device_input;

typedef struct device_recipe {
    recipe recipe;
    device_input inputs[MAX_CHANNELS];
} __attribute__((aligned(PIECE))) device_recipe;

// The memory of a batch holds its recipes, then the tone curves if any needs them, then tables.
typedef struct build_params {
    const void *head; // to be copied to the start of `memory`
    const table *tables;
    void *memory;
    int32_t head_pieces;
    int32_t table_count;
} build_params;

typedef struct run_params {
    const void *memory;
    const float *curves;
    const job *more_jobs; // all of them, if there are more than INLINE_JOBS
    int32_t tiles_per_warp;
    int32_t column_tiles;
    job jobs[INLINE_JOBS];
} run_params;

SHARED int32_t tiles_of(const recipe *r) {
    return divide_up(r->width, TILE) * divide_up(r->height, TILE);
}

#endif
