// FFmpeg's pixel formats as vp's.
#ifndef VIDEO_FORMAT_H
#define VIDEO_FORMAT_H

#include "video.h"

// vp's format with the same planes, an alpha plane aside, or 0.
uint32_t format_as_is(enum AVPixelFormat format);

// The format itself if vp has it, or else the nearest that loses no colour, or AV_PIX_FMT_NONE.
enum AVPixelFormat format_nearest(enum AVPixelFormat format);

// Rewrites a frame in its nearest format. Returns false when out of memory.
bool format_repack(AVFrame *picture);

#endif
