// Tables of weights, and a small cache of them.
#ifndef IMAGE_CPU_FILTERS_H
#define IMAGE_CPU_FILTERS_H

#include "kernels.h"

#define CACHED_FILTERS 32

typedef struct cached_filter {
    filter filter;
    // Going down, `filter` counts only the rows that some output needs. These are their numbers.
    int32_t *rows;
    int32_t row_count;
    bool is_down;
    axis axis;
    uint64_t last_use;
} cached_filter;

// Zero is an empty cache.
typedef struct filter_cache {
    cached_filter entries[CACHED_FILTERS];
    uint64_t uses;
} filter_cache;

// Valid until CACHED_FILTERS - 1 others have been asked for. NULL if memory ran out.
const cached_filter *find_filter(filter_cache *cache, const axis *a, bool is_down);

void free_filters(filter_cache *cache);

#endif
