#include "decode/green.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>

enum { MULTIPROCESSORS = 1, DEFAULT_STREAM = 1 };

// Room for a CUdevResource, which is only handed from one call to the next.
typedef struct resource {
    uint64_t opaque[64];
} resource;

// The ffnvcodec headers declare none of what CUDA 12.4 added. Each returns 0 for success.
static struct {
    int (*cuCtxGetDevice)(int *device);
    int (*cuCtxPushCurrent_v2)(struct CUctx_st *context);
    int (*cuCtxPopCurrent_v2)(struct CUctx_st **context);
    int (*cuDeviceGetDevResource)(int device, resource *all, int type);
    int (*cuDevResourceGenerateDesc)(void **description, resource *list, unsigned count);
    int (*cuGreenCtxCreate)(struct CUgreenCtx_st **green, void *description, int device,
                            unsigned flags);
    int (*cuCtxFromGreenCtx)(struct CUctx_st **context, struct CUgreenCtx_st *green);
    int (*cuGreenCtxDestroy)(struct CUgreenCtx_st *green);
} driver;
static bool loaded;

static void load_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
#define LOAD(name) (*(void **)&driver.name = dlsym(library, #name))
    loaded = library && LOAD(cuCtxGetDevice) && LOAD(cuCtxPushCurrent_v2) &&
             LOAD(cuCtxPopCurrent_v2) && LOAD(cuDeviceGetDevResource) &&
             LOAD(cuDevResourceGenerateDesc) && LOAD(cuGreenCtxCreate) && LOAD(cuCtxFromGreenCtx) &&
             LOAD(cuGreenCtxDestroy);
}

bool green_open(green_context *g) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    int device;
    resource all = {0};
    void *description;
    *g = (green_context){0};
    if (!loaded || driver.cuCtxGetDevice(&device) ||
        driver.cuDeviceGetDevResource(device, &all, MULTIPROCESSORS) ||
        driver.cuDevResourceGenerateDesc(&description, &all, 1) ||
        driver.cuGreenCtxCreate(&g->green, description, device, DEFAULT_STREAM))
        return false;
    if (driver.cuCtxFromGreenCtx(&g->context, g->green) == 0)
        return true;
    green_close(g);
    return false;
}

void green_enter(const green_context *g) {
    if (g->context)
        driver.cuCtxPushCurrent_v2(g->context);
}

void green_leave(const green_context *g) {
    struct CUctx_st *left;
    if (g->context)
        driver.cuCtxPopCurrent_v2(&left);
}

void green_close(green_context *g) {
    if (g->green)
        driver.cuGreenCtxDestroy(g->green);
    *g = (green_context){0};
}
