// The table of functions through which a plugin reaches the runtime.
//
// A call holds every item that it is given or makes, and lets go when it ends, so an early return
// leaks nothing; after VP_MORE it holds only its inputs. Device memory that a call holds is ready
// for work on the call's stream; host memory is ready now. A function that fails has recorded why:
// return its status.
#ifndef VP_ABI_API_H
#define VP_ABI_API_H

#include "picture.h"
#include "schema.h"

#define VP_NO_ROW (-1) // an item that comes from no input row, and so inherits no properties

#define VP_ALLOC_HOST 1U // host memory, even on CUDA (where it is pinned)

typedef struct vp_launch {
    uint32_t size;
    uint32_t shared_bytes; // dynamic shared memory
    const void *image;     // a fatbin, a cubin or NUL-ended PTX, valid for the life of the process
    const char *kernel;    // its name there: declare it extern "C"
    // Nothing is launched if grid[0] is 0. A 0 in the last two places of either means 1.
    uint32_t grid[3];
    uint32_t block[3];
    const void *params;    // the kernel's parameters, laid out as a struct of them
    uint64_t params_bytes; // at most 32,764
} vp_launch;

// For C: vp->launch(call, VP_LAUNCH(.image = kernels, .kernel = "scale", ...)).
#define VP_LAUNCH(...) (&(const vp_launch){.size = sizeof(vp_launch), __VA_ARGS__})

typedef struct vp_api {
    uint32_t size;
    uint16_t abi_major;
    uint16_t abi_minor;

    // The table of the extension called `name`, such as "vp.cuda/1", or NULL. [any-thread]
    const void *(*extension)(const char *name);

    // ---- Inputs and outputs

    // The item at an input `port` in a `row`. A window reaches below 0 and past args->rows; the
    // result is NULL beyond the window, the segment or the last port. Only this function takes the
    // rows of a window. [any-thread]
    const vp_view *(*input)(const vp_call *call, int32_t port, int32_t row);

    // Allocates a dense, uninitialised item shaped `like` and emits it at an output `port`, with
    // the properties of the first input in `row`. It may be aligned only to its elements, since a
    // batch is contiguous. Write it before returning. [in-call]
    vp_status (*output)(vp_call *call, int32_t port, int32_t row, const vp_view *like,
                        const vp_view **out);

    // Emits an item that exists already, such as an input, without a copy. What leaves has the
    // row's properties overlaid with the item's; set more through `*out`, which may be NULL.
    // Do not write to the item once the call has returned. [in-call]
    vp_status (*emit)(vp_call *call, int32_t port, int32_t row, vp_item *item, const vp_view **out);

    // Ends a segment after what has been emitted so far. [in-call]
    vp_status (*end_segment)(vp_call *call);

    // ---- Properties

    // An item's property, or NULL. Valid while the item lives and it is not replaced. [any-thread]
    const vp_value *(*prop)(const vp_item *item, const char *name);

    // The same by position, in the order first set; NULL past the last. [any-thread]
    const vp_value *(*prop_at)(const vp_item *item, int32_t index);

    // Copies a property onto an item that this call made. [in-call]
    vp_status (*set_prop)(vp_call *call, vp_item *item, const vp_value *value);

    // ---- Errors and messages. The runtime adds the operator's name and the item's.

    // Records why the whole call failed, and returns `code`. [in-call]
    vp_status (*fail)(vp_call *call, vp_status code, const char *format, ...) VP_PRINTF(3);

    // Declares one row bad; go on with the others. Where the host allows it, the row is dropped
    // from every branch and reported. Otherwise the run ends there. Its outputs are dropped too,
    // but for those that VP_MORE has sent on. With VP_OP_EMITS_ANY, only the branches that are
    // paired with this operator's output lose the row. [in-call]
    void (*reject)(vp_call *call, int32_t row, const char *format, ...) VP_PRINTF(3);

    // As reject, for an operator with VP_OP_EMITS_ANY that its user told to go on: the run does not
    // end. The report has the properties of `row`, and `about`, such as a path, unless that is
    // NULL. [in-call]
    void (*skip)(vp_call *call, int32_t row, const vp_value *about, const char *format, ...)
        VP_PRINTF(4);

    // `level` is a VP_LOG_* value. [any-thread]
    void (*log)(const vp_op *op, int32_t level, const char *format, ...) VP_PRINTF(3);

    // A source says how much of its work is done, from 0 to 1. [any-thread]
    void (*progress)(vp_op *op, double fraction);

    // Nonzero once results are no longer wanted. Ask at least ten times a second during long work
    // or waits, and return VP_ERR_CANCELLED. [any-thread]
    int32_t (*cancelled)(const vp_op *op);

    // ---- Memory

    // Allocates a dense, uninitialised item shaped `like` from the pool, aligned to 64 bytes, for
    // this call to write. `flags` are VP_ALLOC_*. At the memory cap it waits for room. [in-call]
    vp_status (*alloc)(vp_call *call, const vp_view *like, uint32_t flags, const vp_view **out);

    // Makes an item of memory that the plugin owns, last written on the host or on this call's
    // stream. `release`, which may be NULL, runs on any thread with the context current, perhaps
    // after `destroy`, and also if this fails. [in-call]
    vp_status (*wrap)(vp_call *call, const vp_view *memory, vp_release_fn release, void *user,
                      const vp_view **out);

    // Makes an item that shares the data and properties of `item`, laid out as `part`, which must
    // lie within that item's memory. [in-call]
    vp_status (*slice)(vp_call *call, vp_item *item, const vp_view *part, const vp_view **out);

    // Keeps an item past the call, until it is released. [any-thread]
    void (*retain)(vp_item *item);

    // Never blocks or fails. The memory is reused only behind its last use. [any-thread]
    void (*release)(vp_item *item);

    // Declares that this call reads or writes a kept item, or the result of a copy, and orders that
    // after earlier uses. For host memory it waits. `out` may be NULL. [in-call]
    vp_status (*use)(vp_call *call, vp_item *item, uint32_t access, const vp_view **out);

    // Copies between items of one shape, on any devices, with any strides or overlap. The copy may
    // only be queued: call `use` before touching `to` on the host. [in-call]
    vp_status (*copy)(vp_call *call, vp_item *to, vp_item *from);

    // Gives this call's kernels a copy of `bytes` bytes of host memory. [in-call]
    vp_status (*upload)(vp_call *call, const void *data, int64_t bytes, const void **on_device);

    // ---- CUDA

    // Queues a kernel on the call's stream. [in-call]
    vp_status (*launch)(vp_call *call, const vp_launch *launch);

    // Lends the call's stream, for any CUDA work, until the callback returns or the scope is
    // finished. Do not keep it. VP_NO_STREAM on the CPU. [in-call]
    vp_stream (*stream)(vp_call *call);

    // Waits for the work queued on the call's stream. Ordering never needs this. [in-call]
    vp_status (*sync)(vp_call *call);

    // ---- A plugin's own threads

    // Opens a scope: a call without rows or outputs, with the context current and a stream of its
    // own. Finish it on the same thread. Scopes are cheap; open one for each piece of work, since
    // other calls can use an item only after the scope that wrote it has finished.
    // Fails only when memory or the device does. `err` may be NULL. [any-thread]
    vp_status (*open_scope)(vp_op *op, vp_call **scope, vp_error *err);

    // Continues on this thread a call whose callback returns VP_PENDING, waiting for that return
    // if need be. Finish it whatever the result. [any-thread]
    vp_status (*resume_call)(vp_call *call);

    // Ends a scope or a resumed call; `status` means what it would as the callback's result.
    // Returns it, or the error of ending, with the call's message in `err` if not NULL. [in-call]
    vp_status (*finish)(vp_call *call, vp_status status, vp_error *err);

    // ---- Names, as FFmpeg and NumPy spell them: "yuv420p10le", "float32"

    // 0 for an unknown name. [any-thread]
    uint32_t (*format_from_name)(const char *name);
    // A constant string, "unknown" for an unknown value. [any-thread]
    const char *(*format_name)(uint32_t format);
    // [any-thread]
    uint32_t (*dtype_from_name)(const char *name);
    // [any-thread]
    const char *(*dtype_name)(uint32_t dtype);
} vp_api;

#endif
