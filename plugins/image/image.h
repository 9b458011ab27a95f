// Pictures and bare tensors, described in one way.
#ifndef IMAGE_IMAGE_H
#define IMAGE_IMAGE_H

#include "recipe.h"

#include <stdbool.h>

enum { MODEL_GRAY, MODEL_YUV, MODEL_RGB };
enum { LAYOUT_UNKNOWN, LAYOUT_CHW, LAYOUT_HWC, LAYOUT_NO_CHANNELS };

// Why a row is bad.
typedef struct problem {
    char text[256];
} problem;

// Fills in `why` and returns false.
bool refuse(problem *why, const char *format, ...) VP_PRINTF(2);

// All of an image but its addresses. It is compared as bytes, so it has no padding.
typedef struct form {
    uint32_t format; // which samples there are; for RGB and BGR, `planar` says where
    uint32_t dtype;
    int32_t width;
    int32_t height;
    int32_t planar; // a packed format's channels lie in a plane each, as in a CHW tensor
    int32_t siting;
    int32_t aspect_num;
    int32_t aspect_den;
    int16_t matrix;
    int16_t range;
    int16_t transfer;
    int16_t primaries;
    int64_t pitches[MAX_CHANNELS];
} form;

// One picture, or the frames of a tensor.
typedef struct image {
    form form;
    uint8_t *planes[MAX_CHANNELS];
    int64_t frames;
    int64_t frame_bytes;
    bool is_tensor;
    bool is_batch;         // the tensor has a leading axis
    bool has_channel_axis; // which a grey tensor need not have
    bool channels_first;
    bool is_scattered; // the kernels cannot read the tensor until it has been made dense
} image;

int32_t model_of(uint32_t format);
int32_t channels_of(uint32_t format);
int32_t planes_of(const form *f);
// How many channels a plane holds.
int32_t plane_channels(const form *f, int32_t plane);
// What a channel, counted through the planes, means: 0 to 3 for R, G, B, A or 0 to 2 for Y, U, V.
int32_t component_of(uint32_t format, int32_t channel);

// Describes a picture, or a tensor that holds `format` (0: grey, RGB or RGBA, by its shape).
bool describe_image(const vp_view *view, uint32_t format, int32_t layout, image *out, problem *why);

bool has_integer_samples(const image *in, problem *why);

// The picture or dense tensor that would hold `wanted`, whose addresses and pitches are ignored.
bool view_for_image(const image *wanted, vp_view *out, problem *why);

// Gives `wanted` the addresses and pitches of `view`, which was allocated for it.
void attach_image(image *wanted, const vp_view *view);

#endif
