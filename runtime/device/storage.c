// Device memory and pinned memory, and copies between them.
#include "device.h"
#include "driver.h"

vp_status device_allocate(device *dev, bool pinned, int64_t bytes, void **out, vp_error *err) {
    if (pinned)
        return device_check(dev, cu.MemHostAlloc(out, (size_t)bytes, CU_HOST_PORTABLE),
                            "pin host memory", err);
    return device_check(dev, cu.MemAlloc(out, (size_t)bytes), "allocate memory", err);
}

void device_free(device *dev, bool pinned, void *memory) {
    device_check(dev, pinned ? cu.MemFreeHost(memory) : cu.MemFree(memory), "free memory", NULL);
}

vp_status device_copy_rows(device *dev, vp_stream stream, void *to, int64_t to_pitch,
                           const void *from, int64_t from_pitch, int64_t width, int64_t rows,
                           vp_error *err) {
    if (rows == 1)
        return device_check(dev, cu.MemcpyAsync(to, from, (size_t)width, stream), "copy", err);
    cu_copy_2d copy = {
        .from = {.memory_type = CU_MEMORY_UNIFIED, .address = from, .pitch = (size_t)from_pitch},
        .to = {.memory_type = CU_MEMORY_UNIFIED, .address = to, .pitch = (size_t)to_pitch},
        .width = (size_t)width,
        .height = (size_t)rows,
    };
    return device_check(dev, cu.Memcpy2DAsync(&copy, stream), "copy", err);
}

int32_t device_of_memory(const void *memory, int32_t fallback) {
    int ordinal = -1;
    if (!memory || driver_load(NULL) != VP_OK || (cu.device_count == 1 && fallback == VP_CUDA(0)) ||
        cu.PointerGetAttribute(&ordinal, CU_POINTER_ORDINAL, memory) != CU_OK || ordinal < 0)
        return fallback;
    return VP_CUDA(ordinal);
}
