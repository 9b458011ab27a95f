#include "device.h"

#include "driver.h"
#include "fail.h"
#include "process.h"
#include "simd.h"
#include "sized.h"
#include "text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static device devices[MAX_DEVICES];
static atomic_bool is_ready[MAX_DEVICES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local device *bound;

static bool is_sticky(cu_result result) {
    return result == 214 || result == 226 || result == 700 || result == 702 || result == 710 ||
           (result >= 714 && result <= 719) || result == 721 || result == 810 || result == 911 ||
           result == CU_DEINITIALIZED;
}

static vp_status report_broken(device *dev, vp_error *err) {
    const suspect *alone = dev->alone;
    if (alone)
        return fail(err, VP_ERR_DEVICE,
                    "cuda:%d failed and needs a new process: %s (%d), during a kernel of %s",
                    dev->id - 1, driver_error_text(dev->broken), dev->broken, alone->name);
    text names = {0};
    for (suspect *s = dev->suspects; s; s = s->next) {
        _Atomic uint64_t *done = s->done;
        if (done && s->last > *done)
            text_list(&names, s->name);
    }
    return fail(err, VP_ERR_DEVICE,
                "cuda:%d failed and needs a new process: %s (%d); operators in flight: %s; "
                "to find the one at fault, run with VP_DEBUG=1",
                dev->id - 1, driver_error_text(dev->broken), dev->broken,
                names.length ? names.chars : "none");
}

vp_status device_check(device *dev, int result, const char *what, vp_error *err) {
    if (result == CU_OK)
        return VP_OK;
    if (is_sticky(result))
        dev->broken = result;
    if (dev->broken)
        return report_broken(dev, err);
    vp_status code = result == CU_OUT_OF_MEMORY ? VP_ERR_MEMORY : VP_ERR_DEVICE;
    return fail(err, code, "cuda:%d could not %s: %s (%d)", dev->id - 1, what,
                driver_error_text(result), result);
}

static vp_status describe(device *dev, int32_t id, vp_error *err) {
    dev->id = id;
    int count = cu.device_count;
    if (id > count)
        return fail(err, VP_ERR_DEVICE, "there is no cuda:%d; CUDA sees %d GPU%s", id - 1, count,
                    count == 1 ? "" : "s");

    vp_device_info *info = &dev->info;
    int major = 0;
    int minor = 0;
    size_t memory = 0;
    cu_result result = cu.DeviceGet(&dev->handle, id - 1);
    result = result ? result : cu.DeviceGetName(info->name, sizeof info->name, dev->handle);
    result = result ? result : cu.DeviceGetAttribute(&major, CU_ATTRIBUTE_MAJOR, dev->handle);
    result = result ? result : cu.DeviceGetAttribute(&minor, CU_ATTRIBUTE_MINOR, dev->handle);
    result = result ? result : cu.DeviceTotalMem(&memory, dev->handle);
    VP_TRY(device_check(dev, result, "describe itself", err));
    info->size = sizeof *info;
    info->driver_version = cu.version;
    info->capability = major * 10 + minor;
    info->memory = (int64_t)memory;

#ifdef VP_CUDA_MAJOR
    if (cu.version / 1000 < VP_CUDA_MAJOR)
        return fail(err, VP_ERR_DEVICE,
                    "vp's kernels were built with CUDA %d, but the NVIDIA driver supports only "
                    "%d.%d; update the driver, or build vp with an older toolkit",
                    VP_CUDA_MAJOR, cu.version / 1000, cu.version % 1000 / 10);
    if (info->capability < VP_CUDA_OLDEST_ARCH)
        return fail(err, VP_ERR_DEVICE,
                    "cuda:%d (%s) has compute capability %d.%d, but vp's kernels need %d.%d",
                    id - 1, info->name, major, minor, VP_CUDA_OLDEST_ARCH / 10,
                    VP_CUDA_OLDEST_ARCH % 10);
#endif
    return VP_OK;
}

static vp_status check_id(int32_t id, vp_error *err) {
    if (id < VP_CUDA(0) || id > MAX_DEVICES)
        return fail(err, VP_ERR_USAGE, "a GPU's number must be from 0 to %d", MAX_DEVICES - 1);
    return driver_load(err);
}

vp_status vp_device_describe(int32_t id, vp_device_info *info, vp_error *err) {
    if (id == VP_CPU) {
        vp_device_info cpu = {.memory = physical_memory(), .name = "cpu"};
        VP_TRY(simd_level(&cpu.capability, err));
        return sized_write(info, &cpu, sizeof cpu, err);
    }
    VP_TRY(check_id(id, err));
    device dev = {0}; // not the shared one, which would make a context
    VP_TRY(describe(&dev, id, err));
    return sized_write(info, &dev.info, sizeof dev.info, err);
}

vp_status device_get(int32_t id, device **out, vp_error *err) {
    VP_TRY(check_id(id, err));
    device *dev = &devices[id - 1];
    vp_status status = VP_OK;
    if (!is_ready[id - 1]) {
        pthread_mutex_lock(&lock);
        if (!is_ready[id - 1]) {
            status = describe(dev, id, err);
            // Never released: exported memory and the host's frameworks live in this context.
            if (status == VP_OK)
                status = device_check(dev, cu.DevicePrimaryCtxRetain(&dev->context, dev->handle),
                                      "make a context", err);
            is_ready[id - 1] = status == VP_OK;
        }
        pthread_mutex_unlock(&lock);
    }
    *out = dev;
    return status == VP_OK && dev->broken ? report_broken(dev, err) : status;
}

bool device_is_active(int32_t id) {
    int handle = 0;
    int is_active = 0;
    unsigned flags = 0;
    if (id > cu.device_count)
        return false;
    return is_ready[id - 1] || cu.DeviceGet(&handle, id - 1) != CU_OK ||
           cu.DevicePrimaryCtxGetState(handle, &flags, &is_active) != CU_OK || is_active;
}

int32_t device_attribute(const device *dev, int32_t attribute) {
    int value = 0;
    return cu.DeviceGetAttribute(&value, attribute, dev->handle) == CU_OK ? value : -1;
}

suspect *device_suspect(device *dev, const char *name) {
    pthread_mutex_lock(&lock);
    suspect *found = dev->suspects;
    while (found && strcmp(found->name, name) != 0)
        found = found->next;
    if (!found && (found = calloc(1, sizeof *found))) {
        snprintf(found->name, sizeof found->name, "%s", name);
        found->next = dev->suspects;
        dev->suspects = found;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

vp_status device_bind(device *dev, binding *b, vp_error *err) {
    b->pushed = false;
    if (!dev || dev == bound)
        return VP_OK;
    b->capture_mode = CU_CAPTURE_RELAXED;
    VP_TRY(device_check(dev, cu.ThreadExchangeStreamCaptureMode(&b->capture_mode),
                        "set the capture mode", err));
    cu_result result = cu.CtxPushCurrent(dev->context);
    if (result != CU_OK) {
        cu.ThreadExchangeStreamCaptureMode(&b->capture_mode);
        return device_check(dev, result, "bind its context", err);
    }
    b->pushed = true;
    b->outer = bound;
    bound = dev;
    return VP_OK;
}

void device_unbind(binding *b) {
    if (!b->pushed)
        return;
    cu_context popped;
    cu.CtxPopCurrent(&popped);
    cu.ThreadExchangeStreamCaptureMode(&b->capture_mode);
    bound = b->outer;
    b->pushed = false;
}
