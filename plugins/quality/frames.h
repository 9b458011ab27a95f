// The frames of a call: pairs of pictures or tensors, taken apart into planes.
#ifndef QUALITY_FRAMES_H
#define QUALITY_FRAMES_H

#include "method/task.h"

#include <vp_abi/plugin.h>

enum { REFERENCE, DISTORTED };

typedef struct frame {
    int32_t row;
    int32_t planes; // 1 or 3
    plane_view reference[3];
    plane_view distorted[3];
    plane_view before, after; // the luma of the neighbouring references; no data if there is none
    bool may_overflow[2];     // by port: a tensor whose samples have room for more than its depth
    bool rejects_row;         // and some do have more
    bool in_clip; // the row is a tensor of several frames, or of one with a leading axis
    bool follows; // `before` is the reference of the frame before this one in the list
} frame;

// What an operator asks of its inputs.
typedef struct demands {
    uint32_t format; // of tensors; 0 if not given
    int32_t least_side;
    bool chroma;
    bool ignore_tags;
} demands;

// Rejects the frame's row, because the tensor at `port` has samples too large for `format`.
void reject_overflow(vp_call *call, const frame *f, int port, uint32_t format);

// Lists the frames of every row, rejecting the rows that are unfit. Free `*frames`.
vp_status list_frames(vp_call *call, int32_t rows, const demands *asked, frame **frames,
                      int64_t *count);

#endif
