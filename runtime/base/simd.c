#include "simd.h"

#include "fail.h"
#include "vec.h"

#include <string.h>

static int32_t widest(void) {
#ifdef __x86_64__
    // Every processor with these two has F16C.
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return VP_SIMD_NONE;
    bool has_avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
    return has_avx512 ? VP_SIMD_AVX512 : VP_SIMD_AVX2;
#else
    return VP_SIMD_NONE;
#endif
}

vp_status simd_level(int32_t *out, vp_error *err) {
    static const char *const names[] = {
        [VP_SIMD_NONE] = "none", [VP_SIMD_AVX2] = "avx2", [VP_SIMD_AVX512] = "avx512"};
    const char *limit = getenv("VP_SIMD");
    *out = widest();
    if (!limit || !*limit)
        return VP_OK;
    for (int32_t level = 0; level < LENGTH(names); level++) {
        if (strcmp(limit, names[level]) == 0) {
            *out = MIN(*out, level);
            return VP_OK;
        }
    }
    return fail(err, VP_ERR_USAGE, "VP_SIMD must be none, avx2 or avx512, not '%s'", limit);
}
