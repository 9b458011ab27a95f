// Colour as affine maps between samples, YUV and RGB.
#ifndef IMAGE_COLOUR_H
#define IMAGE_COLOUR_H

#include "image.h"

// The last column is a constant.
typedef struct affine {
    double m[MAX_CHANNELS][MAX_CHANNELS + 1];
} affine;

// `second` applied to the result of `first`.
affine compose(const affine *second, const affine *first);

// Refuses YUV whose matrix is not a linear one that vp knows.
bool has_known_matrix(const form *f, problem *why);

// From the channels' levels, in the order of memory, to R, G, B and A from 0 to 1; and back.
affine levels_to_rgba(const form *f);
affine rgba_to_levels(const form *f);

// From an HDR picture's linear R, G and B to those of BT.709.
void primaries_to_bt709(const form *f, float out[3][3]);

#endif
