// libnvcuvid, and the hardware decoders that one job after another uses.
#ifndef VIDEO_HARDWARE_H
#define VIDEO_HARDWARE_H

#include "decode/nvdec.h"

#define FFNV_LOG_FUNC(context, ...) (void)(context)
#define FFNV_DEBUG_LOG_FUNC(context, ...)
#include <ffnvcodec/dynlink_loader.h>

// The engine works DISPLAY_DELAY pictures ahead of the one being copied out.
enum { DISPLAY_DELAY = 3, MAX_SURFACES = 32 };

// Set once nvdec_engines has found any.
extern CuvidFunctions *cuvid;

// A decoded picture. Read it on the scope's stream.
typedef struct mapping {
    const uint8_t *data;
    int64_t pitch;
    int64_t plane_bytes;
    bool clean; // nothing in it was patched up
} mapping;

vp_status hardware_open(nvdec **out, vp_call *scope);

// Readies a decoder for this format, and tells its number of surfaces. Returns DAMAGED, with
// `*why`, if there can be none.
vp_status hardware_configure(nvdec *d, vp_call *scope, const CUVIDEOFORMAT *format, int *surfaces,
                             const char **why);

// These two may return DAMAGED. Mapping waits until the picture is decoded.
vp_status hardware_decode(nvdec *d, CUVIDPICPARAMS *picture);
vp_status hardware_map(nvdec *d, vp_call *scope, int surface, mapping *out);

void hardware_unmap(nvdec *d, const mapping *mapped);

#endif
