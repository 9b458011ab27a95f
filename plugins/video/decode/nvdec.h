// Decoding with NVDEC, through libnvcuvid, which is opened when first needed.
#ifndef VIDEO_NVDEC_H
#define VIDEO_NVDEC_H

#include "decode/collector.h"

typedef struct nvdec nvdec;

#ifdef VIDEO_HAVE_NVDEC
#define NVDEC_ABSENT "libnvcuvid.so.1 is missing or this GPU has no NVDEC"

// How many engines the GPU has, whose context must be current.
int nvdec_engines(int32_t device);

// Why not to try this stream, or NULL.
const char *nvdec_objection(const track *t);

// Decodes the collector's job with `*decoder`, which may be NULL and is reused where possible.
// DAMAGED and VP_ERR_INPUT mean that the CPU should take over, and then `*why` may be set.
vp_status nvdec_run(nvdec **decoder, collector *c, const char **why, vp_error *err);

void nvdec_free(nvdec *decoder, vp_call *call);

#else
#define NVDEC_ABSENT "vp was built without nvcc or the ffnvcodec headers"
static inline int nvdec_engines(int32_t device) {
    (void)device;
    return 0;
}
static inline const char *nvdec_objection(const track *t) {
    (void)t;
    return NVDEC_ABSENT;
}
#define nvdec_run(decoder, c, why, err) DAMAGED
#define nvdec_free(decoder, call) (void)(call)
#endif

#endif
