// A launch whose kernel has been found, for the two files that issue them.
#ifndef VP_DEVICE_KERNEL_H
#define VP_DEVICE_KERNEL_H

#include "device.h"
#include "driver.h"

// It has no padding, so two can be compared as bytes.
typedef struct ready_launch {
    cu_kernel function;
    const char *name;
    uint32_t grid[3], block[3];
    uint32_t shared_bytes, params_bytes;
} ready_launch;

// `function` is NULL if the grid is empty, and there is nothing to launch.
vp_status kernel_prepare(device *dev, const vp_launch *launch, ready_launch *out, vp_error *err);
vp_status kernel_launch(device *dev, vp_stream stream, const ready_launch *l, const void *params,
                        vp_error *err);

#endif
