// Decides how the CUDA kernel goes through a recipe, and where its tables lie.
#ifndef IMAGE_CUDA_LAYOUT_H
#define IMAGE_CUDA_LAYOUT_H

#include "tables.h"

// The tables of a batch, as they are laid out.
typedef struct layout {
    table *tables; // with room for two for each plane
    int32_t count;
    int32_t most_outputs;
    int64_t pieces;       // of device memory so far
    int32_t shared_limit; // the bytes that the GPU can give a block
    int32_t shared_bytes; // the most that a recipe needs
} layout;

void lay_out_recipe(layout *all, const recipe *r, device_recipe *out);

#endif
