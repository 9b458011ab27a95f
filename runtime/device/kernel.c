// Loading plugins' kernels on first use, and launching them.
#include "kernel.h"

#include "fail.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 64, DEFAULT_SHARED_LIMIT = 48 * 1024, MAX_PARAMS_BYTES = 32764 };

// Entries are only ever added, so looking one up takes no lock. A library serves every device.
typedef struct kernel {
    struct kernel *next;
    const void *image;
    cu_library library;
    cu_kernel function;
    size_t params_bytes;
    _Atomic uint32_t shared_limit[MAX_DEVICES];
    char name[];
} kernel;

static kernel *_Atomic kernels[BUCKETS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static kernel *_Atomic *bucket_of(const void *image) {
    return &kernels[(uintptr_t)image / 64 % BUCKETS];
}

// With a NULL name, any kernel of the image.
static kernel *find(const void *image, const char *name) {
    kernel *k = *bucket_of(image);
    while (k && (k->image != image || (name && strcmp(k->name, name) != 0)))
        k = k->next;
    return k;
}

// The driver refuses the padding that ends a struct of parameters, so find where the last one ends.
static size_t params_bytes_of(cu_kernel function, size_t given) {
    size_t offset = 0;
    size_t bytes = 0;
    size_t end = 0;
    for (size_t i = 0; end < given && cu.KernelGetParamInfo(function, i, &offset, &bytes) == CU_OK;
         i++)
        end = offset + bytes;
    return end ? end : given;
}

static vp_status load(device *dev, const vp_launch *launch, kernel **out, vp_error *err) {
    if ((*out = find(launch->image, launch->kernel)))
        return VP_OK;
    const kernel *sibling = find(launch->image, NULL);
    cu_library library = sibling ? sibling->library : NULL;
    if (!library)
        VP_TRY(device_check(
            dev, cu.LibraryLoadData(&library, launch->image, NULL, NULL, 0, NULL, NULL, 0),
            "load it", err));
    cu_kernel function;
    VP_TRY(device_check(dev, cu.LibraryGetKernel(&function, library, launch->kernel),
                        "find it (is it extern \"C\", and compiled for this GPU?)", err));

    size_t name_bytes = strlen(launch->kernel) + 1;
    kernel *k = calloc(1, sizeof *k + name_bytes);
    if (!k)
        return no_memory(err);
    k->image = launch->image;
    k->library = library;
    k->function = function;
    k->params_bytes = params_bytes_of(function, launch->params_bytes);
    memcpy(k->name, launch->kernel, name_bytes);
    k->next = *bucket_of(k->image);
    *bucket_of(k->image) = *out = k;
    return VP_OK;
}

static bool allows(const kernel *k, const device *dev, uint32_t shared_bytes) {
    // Static shared memory counts towards the default limit too, so leave half for it.
    return shared_bytes <= DEFAULT_SHARED_LIMIT / 2 || shared_bytes <= k->shared_limit[dev->id - 1];
}

static vp_status prepare(device *dev, const vp_launch *launch, kernel **out, vp_error *err) {
    VP_TRY(load(dev, launch, out, err));
    if (allows(*out, dev, launch->shared_bytes))
        return VP_OK;
    VP_TRY(device_check(dev,
                        cu.KernelSetAttribute(CU_KERNEL_MAX_SHARED, (int)launch->shared_bytes,
                                              (*out)->function, dev->handle),
                        "give it that much shared memory", err));
    (*out)->shared_limit[dev->id - 1] = launch->shared_bytes;
    return VP_OK;
}

static uint32_t extent(uint32_t given) { return given ? given : 1; }

static vp_status name_kernel(const device *dev, vp_status status, const char *name, vp_error *err) {
    if (status != VP_OK && !dev->broken)
        fail_prefix(err, "kernel '%s'", name);
    return status;
}

vp_status kernel_prepare(device *dev, const vp_launch *launch, ready_launch *out, vp_error *err) {
    if (!launch->image || !launch->kernel || launch->params_bytes > MAX_PARAMS_BYTES ||
        (launch->params_bytes && !launch->params))
        return fail(err, VP_ERR_PLUGIN,
                    "a launch needs an image, a kernel's name and at most %d bytes of parameters",
                    MAX_PARAMS_BYTES);
    out->function = NULL;
    if (launch->grid[0] == 0)
        return VP_OK;

    kernel *k = find(launch->image, launch->kernel);
    if (!k || !allows(k, dev, launch->shared_bytes)) {
        pthread_mutex_lock(&lock);
        vp_status status = prepare(dev, launch, &k, err);
        pthread_mutex_unlock(&lock);
        VP_TRY(name_kernel(dev, status, launch->kernel, err));
    }
    if (launch->params_bytes < k->params_bytes || launch->params_bytes >= k->params_bytes + 16)
        return fail(err, VP_ERR_PLUGIN, "kernel '%s' takes %zu bytes of parameters, not %zu",
                    k->name, k->params_bytes, (size_t)launch->params_bytes);
    *out = (ready_launch){k->function,
                          k->name,
                          {launch->grid[0], extent(launch->grid[1]), extent(launch->grid[2])},
                          {launch->block[0], extent(launch->block[1]), extent(launch->block[2])},
                          launch->shared_bytes,
                          (uint32_t)k->params_bytes};
    return VP_OK;
}

vp_status kernel_launch(device *dev, vp_stream stream, const ready_launch *l, const void *params,
                        vp_error *err) {
    size_t bytes = l->params_bytes;
    void *extra[] = {CU_PARAMS_POINTER, (void *)params, CU_PARAMS_SIZE, &bytes, NULL};
    cu_result result =
        cu.LaunchKernel(l->function, l->grid[0], l->grid[1], l->grid[2], l->block[0], l->block[1],
                        l->block[2], l->shared_bytes, stream, NULL, bytes ? extra : NULL);
    return name_kernel(dev, device_check(dev, result, "launch it", err), l->name, err);
}

vp_status device_launch(device *dev, vp_stream stream, const vp_launch *launch, vp_error *err) {
    ready_launch ready;
    VP_TRY(kernel_prepare(dev, launch, &ready, err));
    return ready.function ? kernel_launch(dev, stream, &ready, launch->params, err) : VP_OK;
}
