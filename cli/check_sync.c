// Noticing a device-wide sync, however the plugin makes it: CUDA invalidates every stream capture
// in the context. So capture nothing, on a stream that nobody else knows, and see if that survives.
#include "check.h"

#include <dlfcn.h>

enum { NON_BLOCKING = 1, CAPTURE_RELAXED = 2, CAPTURE_INVALIDATED = 901 };

static struct {
    int (*retain_context)(void **context, int device);
    int (*push_context)(void *context);
    int (*pop_context)(void **context);
    int (*create_stream)(vp_stream *stream, unsigned flags);
    int (*begin_capture)(vp_stream stream, int mode);
    int (*end_capture)(vp_stream stream, void **graph);
    int (*destroy_graph)(void *graph);
} cuda;

static void *context;
static vp_stream watcher;

static bool load_driver(void) {
    const struct {
        const char *name;
        int version;
        void *slot;
    } wanted[] = {
        {"cuDevicePrimaryCtxRetain", 7000, (void *)&cuda.retain_context},
        {"cuCtxPushCurrent", 4000, (void *)&cuda.push_context},
        {"cuCtxPopCurrent", 4000, (void *)&cuda.pop_context},
        {"cuStreamCreate", 2000, (void *)&cuda.create_stream},
        {"cuStreamBeginCapture", 10010, (void *)&cuda.begin_capture},
        {"cuStreamEndCapture", 10000, (void *)&cuda.end_capture},
        {"cuGraphDestroy", 10000, (void *)&cuda.destroy_graph},
    };
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*find)(const char *name, void **function, int version, uint64_t flags, int *found) =
        driver ? dlsym(driver, "cuGetProcAddress_v2") : NULL;
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        void **slot = wanted[i].slot;
        int found;
        if (!find || find(wanted[i].name, slot, wanted[i].version, 0, &found) || !*slot)
            return false;
    }
    return !cuda.retain_context(&context, 0);
}

bool sync_watch_begin(void) {
    if ((!context && !load_driver()) || cuda.push_context(context))
        return false;
    vp_memory_hold_fences(1);
    if ((watcher || !cuda.create_stream(&watcher, NON_BLOCKING)) &&
        !cuda.begin_capture(watcher, CAPTURE_RELAXED))
        return true;
    vp_memory_hold_fences(0);
    cuda.pop_context(&context);
    return false;
}

bool sync_watch_end(void) {
    void *graph = NULL;
    const int ended = cuda.end_capture(watcher, &graph);
    if (graph)
        cuda.destroy_graph(graph);
    vp_memory_hold_fences(0);
    cuda.pop_context(&context);
    return ended == CAPTURE_INVALIDATED;
}
