// The library's two exports, and the driver's functions for devices and contexts.
#include "entry.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace sim {

static int driver_version() { return setting("VP_SIM_VERSION", 13000); }

static bool is_device(int device) { return device >= 0 && device < handles().devices; }

cu_result Init(unsigned flags) {
    SIM_ENTER(kNothing);
    if (flags != 0)
        return entry.misuse(kInvalidValue, "bad flags");
    if (handles().initialised)
        return CU_OK;
    handles().devices = std::min(setting("VP_SIM_DEVICES", 2), kMaxDevices);
    if (handles().devices <= 0)
        return CU_NO_DEVICE;
    handles().initialised = true;
    if (model().random_state == 0)
        seed(setting("VP_SIM_SEED", 1));
    return CU_OK;
}

cu_result GetErrorString(cu_result result, const char **text) {
    switch (result) {
    case CU_OUT_OF_MEMORY:
        *text = "out of memory";
        break;
    case CU_DEINITIALIZED:
        *text = "driver shutting down";
        break;
    case CU_NO_DEVICE:
        *text = "no CUDA-capable device is detected";
        break;
    case kNotFound:
        *text = "named symbol not found";
        break;
    default:
        *text = "simulated error";
    }
    return CU_OK;
}

cu_result DeviceGetCount(int *count) {
    SIM_ENTER(kNothing);
    *count = handles().devices;
    return CU_OK;
}

cu_result DeviceGet(int *device, int ordinal) {
    SIM_ENTER(kNothing);
    *device = ordinal;
    return is_device(ordinal) ? CU_OK : cu_result{kInvalidDevice};
}

cu_result DeviceGetName(char *name, int length, int device) {
    SIM_ENTER(kNothing);
    (void)snprintf(name, length, "Simulated GPU %d", device);
    return is_device(device) ? CU_OK : cu_result{kInvalidDevice};
}

cu_result DeviceGetAttribute(int *value, int attribute, int device) {
    const int multiprocessors = 16;
    SIM_ENTER(kNothing);
    if (!is_device(device))
        return kInvalidDevice;
    switch (attribute) {
    case multiprocessors:
        *value = 4;
        return CU_OK;
    case CU_ATTRIBUTE_MAJOR:
        *value = 9;
        return CU_OK;
    case CU_ATTRIBUTE_MINOR:
        *value = 0;
        return CU_OK;
    case SIM_ATTRIBUTE:
        *value = 1;
        return CU_OK;
    default:
        return kInvalidValue;
    }
}

cu_result DeviceTotalMem(size_t *bytes, int device) {
    SIM_ENTER(kNothing);
    *bytes = model().device_capacity;
    return is_device(device) ? CU_OK : cu_result{kInvalidDevice};
}

cu_result DevicePrimaryCtxRetain(cu_context *context, int device) {
    SIM_ENTER(kNothing);
    if (!is_device(device))
        return kInvalidDevice;
    *context = context_of(device);
    handles().is_active[device] = true;
    return CU_OK;
}

cu_result DevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) {
    SIM_ENTER(kNothing);
    if (!is_device(device))
        return kInvalidDevice;
    *flags = 0;
    *is_active = handles().is_active[device];
    return CU_OK;
}

cu_result CtxGetCurrent(cu_context *context) {
    SIM_ENTER(kCannotFail);
    *context = Entry::device() == kNoDevice ? nullptr : context_of(Entry::device());
    return CU_OK;
}

cu_result CtxPushCurrent(cu_context context) {
    SIM_ENTER(kCannotFail);
    Thread &thread = this_thread();
    if (device_of(context) == kNoDevice)
        return entry.misuse(kInvalidContext, "dead context");
    if (thread.depth == kMaxContextDepth)
        return entry.misuse(kInvalidContext, "contexts pushed and never popped");
    thread.contexts[thread.depth++] = device_of(context);
    return CU_OK;
}

cu_result CtxPopCurrent(cu_context *context) {
    SIM_ENTER(kCannotFail);
    if (Entry::device() == kNoDevice)
        return entry.misuse(kInvalidContext, "no context");
    if (context)
        *context = context_of(Entry::device());
    this_thread().depth--;
    return CU_OK;
}

// A green context is not modelled: it is the device's own, under a handle that must be destroyed.
cu_result DeviceGetDevResource(int device, cu_resource * /*all*/, int /*type*/) {
    SIM_ENTER(kNothing);
    return is_device(device) ? CU_OK : cu_result{kInvalidDevice};
}

cu_result DevResourceGenerateDesc(void **description, cu_resource *list, unsigned /*count*/) {
    SIM_ENTER(kNothing);
    *description = list;
    return CU_OK;
}

cu_result GreenCtxCreate(cu_green_context *green, void * /*description*/, int device,
                         unsigned /*flags*/) {
    SIM_ENTER(kNothing);
    *green = static_cast<cu_green_context>(new_handle());
    handles().green_contexts[*green] = device;
    return CU_OK;
}

cu_result CtxFromGreenCtx(cu_context *context, cu_green_context green) {
    SIM_ENTER(kNothing);
    if (!handles().green_contexts.count(green))
        return entry.misuse(kInvalidContext, "dead green context");
    *context = context_of(handles().green_contexts[green]);
    return CU_OK;
}

cu_result GreenCtxDestroy(cu_green_context green) {
    SIM_ENTER(kNothing);
    return handles().green_contexts.erase(green)
               ? CU_OK
               : entry.misuse(kInvalidContext, "dead green context");
}

cu_result CtxSynchronize() {
    SIM_ENTER(kContext);
    if (entry.refuse_captures(Entry::device()) != CU_OK)
        return entry.result;
    return entry.wait_for(all_work_on(Entry::device()));
}

cu_result ThreadExchangeStreamCaptureMode(int *mode) {
    SIM_ENTER(kCannotFail);
    std::swap(*mode, this_thread().capture_mode);
    return CU_OK;
}

} // namespace sim

#pragma GCC visibility push(default)
extern "C" {

cu_result cuDriverGetVersion(int *version) {
    *version = sim::driver_version();
    return CU_OK;
}

// As in the real driver, a function that is missing is a success with a NULL pointer.
cu_result cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t /*flags*/,
                              int *status) {
    if (version > sim::driver_version())
        return sim::kInvalidValue;
    *function = nullptr;
#define SIM_MATCH(known, since, ...)                                                               \
    if (strcmp(name, "cu" #known) == 0 && version >= (since))                                      \
        *function = reinterpret_cast<void *>(sim::known);
    CU_FUNCTIONS(SIM_MATCH)
    HOST_FUNCTIONS(SIM_MATCH)
#undef SIM_MATCH
    if (status)
        *status = *function == nullptr;
    return CU_OK;
}
}
#pragma GCC visibility pop
