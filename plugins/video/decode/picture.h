// FFmpeg's frames as vp's upright pictures.
#ifndef VIDEO_PICTURE_H
#define VIDEO_PICTURE_H

#include "video.h"

// The format, size and tags that a keyframe has as it is stored, and the turn that makes it
// upright, from its headers. May return DAMAGED.
vp_status picture_of_keyframe(const track *t, const AVPacket *packet, vp_view *stored,
                              uint32_t *turn, vp_error *err);

vp_view picture_upright(vp_view stored, uint32_t turn);

// Makes an item on `device`, with no copy where the frame will do as it is. May empty the frame.
vp_status picture_make(vp_op *op, int32_t device, AVFrame *decoded, const track *t,
                       const vp_view **out, vp_error *err);

#endif
