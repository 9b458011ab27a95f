// Motion: the mean size of the blurred difference between two frames.
#ifndef QUALITY_MOTION_H
#define QUALITY_MOTION_H

#include "vif.h"

#define MOTION_RADIUS 2

// One pass of the blur, which is VIF's of five taps, over differences of 17 bits. The sum would
// take 33, so it is halved first; only the outer tap is odd, and the bit lost cannot carry.
INLINE int32_t motion_blur(int32_t a, int32_t b, int32_t c, int32_t d, int32_t e) {
    const uint16_t *taps = vif_taps[2];
    int32_t half = taps[0] / 2 * c + taps[1] / 2 * (b + d) + (taps[2] * (a + e) >> 1);
    return (half + 16384) >> 15;
}

#endif
