// The part of the CUDA driver API that vp calls, declared here so that no toolkit is needed to
// build. driver.c opens it at run time.
#ifndef VP_DEVICE_DRIVER_H
#define VP_DEVICE_DRIVER_H

#include <vp_abi/base.h>

typedef int cu_result;
typedef struct CUctx_st *cu_context;
typedef struct CUgreenCtx_st *cu_green_context;
typedef struct CUevent_st *cu_event;
typedef struct CUlib_st *cu_library;
typedef struct CUkern_st *cu_kernel;
typedef struct CUgraph_st *cu_graph;
typedef struct CUgraphNode_st *cu_graph_node;
typedef struct CUgraphExec_st *cu_graph_exec;

enum {
    CU_OK = 0,
    CU_OUT_OF_MEMORY = 2,
    CU_NOT_INITIALIZED = 3,
    CU_DEINITIALIZED = 4,
    CU_NO_DEVICE = 100,
    CU_NOT_READY = 600,
    CU_CAPTURE_IMPLICIT = 906,

    CU_STREAM_IS_NON_BLOCKING = 1,
    CU_EVENT_IS_BLOCKING = 1,
    CU_EVENT_HAS_NO_TIMING = 2,
    CU_CAPTURE_RELAXED = 2,
    CU_HOST_PORTABLE = 1,
    CU_MEMORY_UNIFIED = 4,
    CU_ATTRIBUTE_MAJOR = 75,
    CU_ATTRIBUTE_MINOR = 76,
    CU_KERNEL_MAX_SHARED = 8,
    CU_POINTER_ORDINAL = 9,
    CU_RESOURCE_MULTIPROCESSORS = 1,
    CU_GREEN_HAS_DEFAULT_STREAM = 1,
};

#define CU_PARAMS_POINTER ((void *)1)
#define CU_PARAMS_SIZE ((void *)2)

typedef struct cu_copy_side {
    size_t x, y;
    int memory_type;
    const void *host;
    const void *address;
    void *array;
    size_t pitch;
} cu_copy_side;

typedef struct cu_copy_2d { // CUDA_MEMCPY2D
    cu_copy_side from, to;
    size_t width, height;
} cu_copy_2d;

typedef struct cu_kernel_node { // CUDA_KERNEL_NODE_PARAMS_v2
    void *function;             // NULL, so that `kernel` and `context` count
    unsigned grid[3], block[3];
    unsigned shared_bytes;
    void **params, **extra;
    cu_kernel kernel;
    cu_context context;
} cu_kernel_node;

// Room for a CUdevResource, which is only handed from one call to the next.
typedef struct cu_resource {
    uint64_t opaque[64];
} cu_resource;

// Each function with the CUDA version whose signature is written here, since some change later.
#define CU_FUNCTIONS(X)                                                                            \
    X(Init, 2000, unsigned flags)                                                                  \
    X(GetErrorString, 6000, cu_result result, const char **text)                                   \
    X(DeviceGetCount, 2000, int *count)                                                            \
    X(DeviceGet, 2000, int *device, int ordinal)                                                   \
    X(DeviceGetName, 2000, char *name, int length, int device)                                     \
    X(DeviceGetAttribute, 2000, int *value, int attribute, int device)                             \
    X(DeviceTotalMem, 3020, size_t *bytes, int device)                                             \
    X(DevicePrimaryCtxRetain, 7000, cu_context *context, int device)                               \
    X(DevicePrimaryCtxGetState, 7000, int device, unsigned *flags, int *is_active)                 \
    X(CtxPushCurrent, 4000, cu_context context)                                                    \
    X(CtxPopCurrent, 4000, cu_context *context)                                                    \
    X(CtxRecordEvent, 12050, cu_context context, cu_event event)                                   \
    X(DeviceGetDevResource, 12040, int device, cu_resource *all, int type)                         \
    X(DevResourceGenerateDesc, 12040, void **description, cu_resource *list, unsigned count)       \
    X(GreenCtxCreate, 12040, cu_green_context *green, void *description, int device,               \
      unsigned flags)                                                                              \
    X(CtxFromGreenCtx, 12040, cu_context *context, cu_green_context green)                         \
    X(GreenCtxDestroy, 12040, cu_green_context green)                                              \
    X(ThreadExchangeStreamCaptureMode, 10010, int *mode)                                           \
    X(StreamCreate, 2000, vp_stream *stream, unsigned flags)                                       \
    X(StreamGetId, 12000, vp_stream stream, unsigned long long *id)                                \
    X(StreamIsCapturing, 10000, vp_stream stream, int *status)                                     \
    X(StreamWaitEvent, 3020, vp_stream stream, cu_event event, unsigned flags)                     \
    X(StreamSynchronize, 2000, vp_stream stream)                                                   \
    X(EventCreate, 2000, cu_event *event, unsigned flags)                                          \
    X(EventRecord, 2000, cu_event event, vp_stream stream)                                         \
    X(EventQuery, 2000, cu_event event)                                                            \
    X(EventSynchronize, 2000, cu_event event)                                                      \
    X(EventElapsedTime, 2000, float *milliseconds, cu_event start, cu_event end)                   \
    X(GraphCreate, 10000, cu_graph *graph, unsigned flags)                                         \
    X(GraphAddKernelNode, 12000, cu_graph_node *node, cu_graph graph, const cu_graph_node *after,  \
      size_t count, const cu_kernel_node *params)                                                  \
    X(GraphInstantiateWithFlags, 11040, cu_graph_exec *exec, cu_graph graph,                       \
      unsigned long long flags)                                                                    \
    X(GraphExecKernelNodeSetParams, 12000, cu_graph_exec exec, cu_graph_node node,                 \
      const cu_kernel_node *params)                                                                \
    X(GraphLaunch, 10000, cu_graph_exec exec, vp_stream stream)                                    \
    X(GraphExecDestroy, 10000, cu_graph_exec exec)                                                 \
    X(GraphDestroy, 10000, void *graph)                                                            \
    X(MemAlloc, 3020, void **memory, size_t bytes)                                                 \
    X(MemFree, 3020, void *memory)                                                                 \
    X(MemHostAlloc, 2020, void **memory, size_t bytes, unsigned flags)                             \
    X(MemFreeHost, 2000, void *memory)                                                             \
    X(MemcpyAsync, 4000, void *to, const void *from, size_t bytes, vp_stream stream)               \
    X(Memcpy2DAsync, 3020, const cu_copy_2d *copy, vp_stream stream)                               \
    X(PointerGetAttribute, 4000, void *value, int attribute, const void *memory)                   \
    X(LibraryLoadData, 12000, cu_library *library, const void *image, void *jit_options,           \
      void **jit_values, unsigned jit_count, void *options, void **values, unsigned count)         \
    X(LibraryGetKernel, 12000, cu_kernel *kernel, cu_library library, const char *name)            \
    X(KernelGetParamInfo, 12040, cu_kernel kernel, size_t index, size_t *offset, size_t *bytes)    \
    X(KernelSetAttribute, 12000, int attribute, int value, cu_kernel kernel, int device)           \
    X(LaunchHostFunc, 10000, vp_stream stream, void (*function)(void *), void *user)               \
    X(LaunchKernel, 4000, cu_kernel kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,     \
      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, vp_stream stream,     \
      void **params, void **extra)

typedef struct cu_driver {
#define CU_MEMBER(name, version, ...) cu_result (*name)(__VA_ARGS__); // NOLINT(*-parentheses)
    CU_FUNCTIONS(CU_MEMBER)
#undef CU_MEMBER
    int version, device_count;
} cu_driver;

// Valid once driver_load has succeeded.
extern cu_driver cu;

// Opens libcuda.so.1, finds its functions through cuDriverGetVersion and cuGetProcAddress_v2, and
// initialises it. The first outcome, good or bad, stands for the life of the process.
vp_status driver_load(vp_error *err);

const char *driver_error_text(cu_result result);

#endif
