// Runs a call's jobs in one launch.
#ifndef IMAGE_CUDA_LAUNCH_H
#define IMAGE_CUDA_LAUNCH_H

#include "../recipe.h"

#include <vp_abi/plugin.h>

#define CACHED_BATCHES 8

// Some recipes, and the device memory that holds them with their tables.
typedef struct prepared {
    recipe *recipes;
    int64_t count;
    vp_item *memory;
} prepared;

// Most recently used first. Zero is an empty cache.
typedef struct cuda_cache {
    prepared entries[CACHED_BATCHES];
} cuda_cache;

vp_status run_on_cuda(vp_call *call, vp_op *op, cuda_cache *cache, const work *todo);

void free_cuda_cache(cuda_cache *cache);

#endif
