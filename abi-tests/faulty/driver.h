// The CUDA driver, real or simulated, for plugins that go behind the runtime's back.
#ifndef VP_FAULTY_DRIVER_H
#define VP_FAULTY_DRIVER_H

#include "faulty.h"

#include <dlfcn.h>

static inline void *driver_function(const char *name, int version) {
    int (*find)(const char *, void **, int, uint64_t, int *) =
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    void *function = NULL;
    int found;
    find(name, &function, version, 0, &found);
    return function;
}

static inline void copy_on(vp_stream stream, float *to, const float *from, int64_t count) {
    int (*copy)(void *, const void *, size_t, vp_stream) = driver_function("cuMemcpyAsync", 4000);
    if (count > 0)
        copy(to, from, (size_t)count * sizeof *to, stream);
}

#endif
