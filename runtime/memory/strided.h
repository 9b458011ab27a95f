// A copy between two strided layouts. It is also the parameter of the kernel vp_copy_strided,
// whose threads each copy one unit at a time, for any grid and block of one dimension.
#ifndef VP_MEMORY_STRIDED_H
#define VP_MEMORY_STRIDED_H

#include <stdint.h>

#define STRIDED_MAX_DIMS 9

typedef struct strided {
    char *to;
    const char *from;
    int32_t unit; // bytes: 1, 2, 4, 8 or 16, to which every address is aligned
    int32_t ndim; // at least 1
    int64_t shape[STRIDED_MAX_DIMS];
    int64_t to_step[STRIDED_MAX_DIMS]; // in bytes
    int64_t from_step[STRIDED_MAX_DIMS];
} strided;

#endif
