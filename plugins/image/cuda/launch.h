// Runs a call's jobs in one launch.
#ifndef IMAGE_CUDA_LAUNCH_H
#define IMAGE_CUDA_LAUNCH_H

#include "tables.h"

#include <vp_abi/plugin.h>

#define CACHED_BATCHES 8

// Some recipes, and the device memory that holds them with their tables.
typedef struct prepared {
    recipe *recipes;
    device_recipe *laid_out;
    int64_t count;
    int32_t shared_bytes;
    int32_t blocks_at_once; // that the GPU runs
    vp_item *memory;
} prepared;

// Most recently used first. Zero is an empty cache.
typedef struct cuda_cache {
    prepared entries[CACHED_BATCHES];
} cuda_cache;

// There is at least one job.
vp_status run_on_cuda(vp_call *call, vp_op *op, cuda_cache *cache, const work *todo);

void free_cuda_cache(cuda_cache *cache);

#endif
