// Which SIMD instructions plugins may use.
#ifndef VP_BASE_SIMD_H
#define VP_BASE_SIMD_H

#include <vp_abi/base.h>

// Gives a VP_SIMD_* value, or refuses a misspelt VP_SIMD.
vp_status simd_level(int32_t *out, vp_error *err);

#endif
