// The squared error behind PSNR.
#ifndef QUALITY_PSNR_H
#define QUALITY_PSNR_H

#include "task.h"

// Planes of two depths are compared at the greater.
INLINE int psnr_depth(const plane_view *x, const plane_view *y) {
    return greater(x->depth, y->depth);
}

INLINE uint32_t squared_error(uint16_t x, uint16_t y, int depth) {
    uint32_t difference = (uint32_t)((x >> (16 - depth)) - (y >> (16 - depth)));
    return difference * difference;
}

#endif
