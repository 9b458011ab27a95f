#include "driver.h"

#include "fail.h"
#include "process.h"

#include <dlfcn.h>
#include <string.h>

// cuCtxRecordEvent, which fences quarantine, came with 12.5.
#define OLDEST_DRIVER 12050

cu_driver cu;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_int opened_in; // the process generation
static vp_error outcome;

const char *driver_error_text(cu_result result) {
    const char *text = NULL;
    cu.GetErrorString(result, &text);
    return text ? text : "unknown error";
}

static vp_status find_functions(void *library, vp_error *err) {
    cu_result (*get_version)(int *) = dlsym(library, "cuDriverGetVersion");
    cu_result (*get_address)(const char *, void **, int, uint64_t, int *) =
        dlsym(library, "cuGetProcAddress_v2");
    if (!get_version || get_version(&cu.version) != CU_OK)
        return fail(err, VP_ERR_DEVICE, "libcuda.so.1 is a stub; install the NVIDIA driver");
    if (cu.version < OLDEST_DRIVER || !get_address)
        return fail(err, VP_ERR_DEVICE,
                    "the NVIDIA driver supports CUDA %d.%d, but vp needs 12.5; update the driver",
                    cu.version / 1000, cu.version % 1000 / 10);

    static const struct {
        const char *name;
        int version;
        size_t offset;
    } wanted[] = {
#define CU_ENTRY(name, version, ...) {"cu" #name, version, offsetof(cu_driver, name)},
        CU_FUNCTIONS(CU_ENTRY)
#undef CU_ENTRY
    };
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        void *address = NULL; // a missing function is reported as success
        if (get_address(wanted[i].name, &address, wanted[i].version, 0, NULL) != CU_OK || !address)
            return fail(err, VP_ERR_DEVICE, "the NVIDIA driver lacks %s; update the driver",
                        wanted[i].name);
        memcpy((char *)&cu + wanted[i].offset, &address, sizeof address);
    }
    return VP_OK;
}

static vp_status open_driver(vp_error *err) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return fail(err, VP_ERR_DEVICE, "no NVIDIA driver is installed (%s)", dlerror());
    VP_TRY(find_functions(library, err));
    cu_result result = cu.Init(0);
    process_hook_exit();
    result = result ? result : cu.DeviceGetCount(&cu.device_count);
    if (result == CU_NO_DEVICE)
        return fail(err, VP_ERR_DEVICE, "CUDA sees no GPU; check CUDA_VISIBLE_DEVICES");
    if (result == CU_NOT_INITIALIZED)
        return fail(err, VP_ERR_DEVICE,
                    "CUDA cannot start, as happens in a child forked after its parent used CUDA; "
                    "start the process with spawn or exec, or use the CPU");
    if (result != CU_OK)
        return fail(err, VP_ERR_DEVICE, "CUDA cannot start: %s (%d); check nvidia-smi",
                    driver_error_text(result), result);
    return VP_OK;
}

static void open_once(void) { open_driver(&outcome); }

vp_status driver_load(vp_error *err) {
    int first = 0;
    if (!atomic_compare_exchange_strong(&opened_in, &first, process_generation) &&
        first != process_generation)
        return fail(err, VP_ERR_DEVICE,
                    "CUDA cannot be used in a child forked after its parent looked for a GPU; "
                    "start the process with spawn or exec, or use the CPU");
    pthread_once(&once, open_once);
    return outcome.code == VP_OK ? VP_OK : fail_copy(err, &outcome);
}
