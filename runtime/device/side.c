// Side contexts, which are CUDA's green contexts over all of a device's multiprocessors.
#include "device.h"
#include "driver.h"
#include "fail.h"

#include <stdlib.h>

struct vp_side_context {
    device *dev;
    cu_green_context green;
    cu_context context;
    bool is_current;
};

vp_status side_create(device *dev, vp_side_context **out, vp_error *err) {
    vp_side_context *side = calloc(1, sizeof *side);
    if (!side)
        return no_memory(err);
    side->dev = dev;
    cu_resource all = {0};
    void *description = NULL;
    cu_result result = cu.DeviceGetDevResource(dev->handle, &all, CU_RESOURCE_MULTIPROCESSORS);
    result = result ? result : cu.DevResourceGenerateDesc(&description, &all, 1);
    result = result ? result
                    : cu.GreenCtxCreate(&side->green, description, dev->handle,
                                        CU_GREEN_HAS_DEFAULT_STREAM);
    result = result ? result : cu.CtxFromGreenCtx(&side->context, side->green);
    if (result == CU_OK)
        *out = side;
    else
        side_destroy(side);
    return device_check(dev, result, "make a green context", err);
}

void side_enter(vp_side_context *side) {
    if (side)
        side->is_current = cu.CtxPushCurrent(side->context) == CU_OK;
}

void side_leave(vp_side_context *side) {
    cu_context left;
    if (side && side->is_current)
        cu.CtxPopCurrent(&left);
}

void side_destroy(vp_side_context *side) {
    if (side && side->green)
        device_check(side->dev, cu.GreenCtxDestroy(side->green), "destroy a green context", NULL);
    free(side);
}
