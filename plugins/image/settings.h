// An operator's attributes, checked and with its preset applied.
#ifndef IMAGE_SETTINGS_H
#define IMAGE_SETTINGS_H

#include "image.h"

#include <vp_abi/plugin.h>

enum { OP_CONVERT, OP_RESIZE, OP_CROP, OP_PREPROCESS };
enum { FIT_NONE, FIT_CROP, FIT_STRETCH, FIT_LETTERBOX };

// The choices of attributes, in the order of their constants.
#define FILTERS "nearest,bilinear,bicubic,lanczos"
#define FITS "none,crop,stretch,letterbox"
#define LAYOUTS "chw,hwc"
#define MATRICES "bt601,bt709,bt2020"
#define RANGES "limited,full"
#define TRANSFERS "sdr,pq,hlg"
#define PRESETS "clip,siglip,imagenet,dinov2,yolo"

typedef struct extent {
    int32_t width;
    int32_t height;
} extent;

typedef struct settings {
    int32_t operation;

    // What a bare tensor holds, and tags that replace a picture's. 0: not given.
    uint32_t input_format;
    int32_t input_layout;
    int16_t matrix;
    int16_t range;
    int16_t transfer;

    const vp_value *box;      // or NULL
    const char *box_property; // or NULL
    extent size;              // 0: the picture's own
    bool size_is_one_number;
    int32_t fit;
    extent crop;              // from the centre, after resizing; 0: none
    bool crop_rounds_to_even; // as torchvision does; otherwise its offset is rounded down
    int16_t filter;
    bool antialias;

    bool random_crop;
    double random_area[2];
    double random_ratio[2];
    double flip;
    bool is_seeded; // by the user
    uint64_t seed;

    uint32_t format; // of the result; 0: the input's
    int16_t to_matrix;
    int16_t to_range;
    bool tonemap;
    uint32_t dtype;
    int32_t layout;
    double fill[3];
    double mean[3];
    double std[3];
} settings;

static inline bool is_random(const settings *s) { return s->random_crop || s->flip > 0; }

static inline bool makes_pixels_square(const settings *s) {
    return s->operation == OP_RESIZE || s->operation == OP_PREPROCESS;
}

vp_status read_settings(vp_call *call, const vp_args *args, int32_t operation, settings *out);

#endif
