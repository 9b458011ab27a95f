// libnvcuvid, and the hardware decoders that one job after another uses.
#ifndef VIDEO_HARDWARE_H
#define VIDEO_HARDWARE_H

#include "decode/nvdec.h"

#define FFNV_LOG_FUNC(context, ...) (void)(context)
#define FFNV_DEBUG_LOG_FUNC(context, ...)
#include <ffnvcodec/dynlink_loader.h>

// The engine works DISPLAY_DELAY pictures ahead of the one being copied out.
enum { DISPLAY_DELAY = 3, MAX_SURFACES = 32, KINDS_KEPT = 4 };

// Set once nvdec_engines has found any.
extern CuvidFunctions *cuvid;

typedef struct hardware_decoder {
    CUvideodecoder handle;
    CUVIDDECODECREATEINFO made; // as created, with the sizes of the last reconfiguration
} hardware_decoder;

struct nvdec {
    // One for each codec, depth and chroma format met lately. The first is the one in use.
    hardware_decoder kinds[KINDS_KEPT];
    // Every copy out of a surface counts as writing this byte. That makes the runtime order the
    // next use of the surfaces behind the copy, with no wait on the host.
    vp_item *token;
};

// Makes the first decoder one for this format. Returns DAMAGED, with `*why`, if there can be none.
vp_status hardware_configure(nvdec *d, vp_call *scope, const CUVIDEOFORMAT *format,
                             const char **why);

#endif
