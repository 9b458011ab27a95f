// Decoding with libavcodec.
#ifndef VIDEO_CPU_H
#define VIDEO_CPU_H

#include "video.h"

typedef struct cpu_decoder cpu_decoder;

// Gets each frame in display order, and may empty it. One that is not clean has been patched up.
typedef vp_status (*frame_handler)(void *user, AVFrame *decoded, bool clean, vp_error *err);

// How many of `threads` one decoder of this stream can use.
int cpu_useful_threads(const track *t, int threads);

// Readies `*decoder`, which may be NULL, to start at a keyframe, keeping it if it suits.
vp_status cpu_prepare(cpu_decoder **decoder, const track *t, int threads, vp_error *err);

// A NULL packet brings out the last frames. May return DAMAGED.
vp_status cpu_decode(cpu_decoder *decoder, const AVPacket *packet, frame_handler handle, void *user,
                     vp_error *err);

void cpu_free(cpu_decoder **decoder);

// Gives `about` the format, size and tags of a keyframe, stopping short of its pixels where the
// decoder allows. May return DAMAGED.
vp_status cpu_describe(const track *t, const AVPacket *packet, AVFrame *about, vp_error *err);

#endif
