// Which part of a picture goes where in the result.
#ifndef IMAGE_GEOMETRY_H
#define IMAGE_GEOMETRY_H

#include "settings.h"

// One direction of it, in pixels: a box is resized, a window is cut from that, and it is padded.
typedef struct span {
    int32_t box_start;
    int32_t box_length;
    int32_t resized;
    int32_t skip; // where the window starts
    int32_t shown;
    int32_t pad; // where the window lies in the result
    int32_t total;
    int32_t flip;
} span;

typedef struct placement {
    span x;
    span y;
} placement;

// What differs from one item to the next, beside its form.
typedef struct choices {
    const vp_value *boxes; // one box, or one for each frame; or NULL
    uint64_t random;       // the same for items that must be treated alike
} choices;

bool make_choices(const settings *s, const vp_args *args, int32_t row, const vp_item *item,
                  int64_t frames, choices *out, problem *why);

bool place(const settings *s, const form *from, const choices *c, int64_t frame, placement *out,
           problem *why);

#endif
