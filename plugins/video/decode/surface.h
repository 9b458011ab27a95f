// The parameters of the kernel that copies a picture out of an NVDEC surface.
#ifndef VIDEO_SURFACE_H
#define VIDEO_SURFACE_H

#include "decode/turn.h"

#define SURFACE_RUN_BYTES 8 // that a thread writes
#define SURFACE_BLOCK_X 32
#define SURFACE_BLOCK_Y 8

typedef struct surface_copy {
    turned_plane from[3];
    uint8_t *to[3];
    int64_t pitches[3];
    int32_t shift; // NVDEC keeps deep samples in the high bits
    int32_t unused;
} surface_copy;

#endif
