// A GPU, and everything that vp asks of the CUDA driver. Devices, like the driver, belong to the
// process and stay until it ends. Unless noted, a function needs the device to be bound.
#ifndef VP_DEVICE_DEVICE_H
#define VP_DEVICE_DEVICE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <vp_abi/extensions.h>
#include <vp_abi/runtime.h>

#define MAX_DEVICES 32

typedef struct CUevent_st *event;

// An operator that has used a device, so that a late error can say whose work was unfinished.
typedef struct suspect {
    struct suspect *next;
    _Atomic uint64_t last;          // the sequence number of its latest work
    _Atomic uint64_t *_Atomic done; // how far the queue of that work is known to have got
    char name[128];
} suspect;

typedef struct device {
    int32_t id; // VP_CUDA(n)
    int handle;
    struct CUctx_st *context;
    atomic_int broken; // the sticky error, after which no work runs
    suspect *_Atomic suspects;
    suspect *_Atomic alone; // under VP_DEBUG: whose kernels are running, and on which stream
    vp_stream alone_on;
    vp_device_info info;
} device;

// Needs no binding.
vp_status device_get(int32_t id, device **out, vp_error *err);
// Whether anyone in the process has a context on that GPU. If in doubt, they do.
bool device_is_active(int32_t id);
int32_t device_attribute(const device *dev, int32_t attribute);
suspect *device_suspect(device *dev, const char *name);

typedef struct binding {
    device *outer;
    int capture_mode;
    bool pushed;
} binding;

// Makes the context current, and the thread harmless to others' stream captures, until unbound.
// Bindings nest. A NULL device is the CPU, and does nothing.
vp_status device_bind(device *dev, binding *b, vp_error *err);
void device_unbind(binding *b);

// Turns the result of the driver call `what` into a status.
vp_status device_check(device *dev, int result, const char *what, vp_error *err);

// ---- stream.c

vp_status stream_create(device *dev, vp_stream *out, vp_error *err);
bool stream_is_capturing(vp_stream stream);
vp_status stream_identify(device *dev, vp_stream stream, uint64_t *id, vp_error *err);
vp_status stream_wait(device *dev, vp_stream stream, event e, vp_error *err);
vp_status stream_sync(device *dev, vp_stream stream, vp_error *err);
// Holds back what is queued after this, without blocking the caller.
vp_status stream_delay(device *dev, vp_stream stream, int64_t milliseconds, vp_error *err);

// `sleeps`: a thread that waits for it does not spin, though recording it costs more.
vp_status event_create(device *dev, bool sleeps, event *out, vp_error *err);
// With VP_NO_STREAM the event covers every stream of the context.
vp_status event_record(device *dev, event e, vp_stream stream, vp_error *err);
bool event_has_passed(device *dev, event e);
vp_status event_sync(device *dev, event e, vp_error *err);

// ---- side.c: as in vp_ext_cuda

vp_status side_create(device *dev, vp_side_context **out, vp_error *err);
void side_enter(vp_side_context *side);
void side_leave(vp_side_context *side);
void side_destroy(vp_side_context *side);

// ---- storage.c

vp_status device_allocate(device *dev, bool pinned, int64_t bytes, void **out, vp_error *err);
void device_free(device *dev, bool pinned, void *memory);
vp_status device_copy_rows(device *dev, vp_stream stream, void *to, int64_t to_pitch,
                           const void *from, int64_t from_pitch, int64_t width, int64_t rows,
                           vp_error *err);
// The GPU that memory lies on, by the driver's word; `fallback` if it does not know.
int32_t device_of_memory(const void *memory, int32_t fallback);

// ---- kernel.c

vp_status device_launch(device *dev, vp_stream stream, const vp_launch *launch, vp_error *err);

// ---- alone.c

// Launches once other operators' kernels have finished. Leave before the stream may be destroyed.
vp_status device_launch_alone(device *dev, vp_stream stream, const vp_launch *launch, suspect *who,
                              vp_error *err);
void device_leave_alone(device *dev, vp_stream stream);

#endif
