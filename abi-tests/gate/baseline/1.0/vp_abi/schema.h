// How a plugin describes itself and its operators. The runtime validates every call against this,
// and derives help texts and signatures from it. It must stay valid for the life of the process.
#ifndef VP_ABI_SCHEMA_H
#define VP_ABI_SCHEMA_H

#include "value.h"
#include "view.h"

#define VP_MAX_PORTS 16 // inputs of an operator; and outputs
#define VP_MAX_ATTRS 64
#define VP_MAX_WINDOW 1024

#define VP_PORT_STRIDED 1U // accepts any strides; otherwise tensors, but not pictures, are dense
#define VP_PORT_HOST 2U    // this port's data lies on the host even when the operator runs on CUDA
#define VP_PORT_NO_DATA 4U // only shape and properties are read: nothing is moved or waited for

typedef struct vp_port {
    uint32_t size;
    uint32_t flags; // VP_PORT_*
    const char *name;
    const char *help;
    uint32_t kinds;  // VP_TENSOR, VP_BYTES and VP_PICTURE, or-ed; 0: any, or with a dtype tensors
    uint32_t dtype;  // required of tensors; 0: any
    uint32_t access; // 0: VP_READ for an input, VP_WRITE for an output. A VP_READ_WRITE input is
                     // changed in place, after a copy if another part of the pipeline needs it.
    uint32_t reserved;
} vp_port;

#define VP_ATTR_REQUIRED 1U
#define VP_ATTR_SECRET 2U // the value is never printed, traced or saved

typedef struct vp_attr {
    uint32_t size;
    uint32_t type; // VP_BOOL, VP_INT, VP_FLOAT or VP_STRING, perhaps with VP_LIST
    const char *name;
    const char *help;
    const char *default_value; // as it would be typed on a command line; NULL: VP_UNSET
    const char *choices; // the permitted strings, comma-separated; the value's `i` is the index
    double min;          // the range of each number, ends included; none unless min < max
    double max;          // give both; either may be infinite
    uint32_t flags;      // VP_ATTR_*
    uint32_t max_count;  // the longest list; 0: any
} vp_attr;

// One callback in progress, or a scope on a plugin's own thread.
typedef struct vp_call vp_call;

// What a callback is given. It lives as long as the call.
typedef struct vp_args {
    uint32_t size;
    int32_t rows;                 // a row is one item for each input; 0 outside `run`
    void *state;                  // what `create` set, or else the operator's `data`
    const vp_value *const *attrs; // in the schema's order; valid until `destroy` returns
    vp_op *op;                    // for the functions that any thread may call
    int32_t attr_count;
    int32_t device;
    int32_t simd;       // VP_SIMD_*
    int32_t batch_size; // how many items to emit before returning VP_MORE
    int32_t threads;    // how many threads of its own the operator may keep busy
    int32_t reserved;
    int64_t read_ahead; // how many bytes of items it may hold before it has emitted them
    int64_t position;   // row 0's place among the rows of this epoch; 0 in an eager call
    int64_t epoch;      // from 0; 0 in `create`, `destroy` and scopes
} vp_args;

// Unlike any device, so that VP_CUDA(0) in their place is refused.
#define VP_ON_CPU 0x100U
#define VP_ON_CUDA 0x200U

// Any number of `run` calls at once, in any order, which all share the one `state`. Otherwise: one
// at a time, in order.
#define VP_OP_CONCURRENT 1U
// Emits any number of items, which leave in the order emitted. Otherwise: exactly one for each row
// and output. An operator without inputs is a source, and must set this.
#define VP_OP_EMITS_ANY 2U
// Calls vp->end_segment. Needs VP_OP_EMITS_ANY.
#define VP_OP_SEGMENTS 4U
// A source that leaves out the segments that "vp.resume/1" says are finished.
#define VP_OP_RESUMES 8U

// The device's context is current in every callback, and each may allocate, copy and launch. A
// callback reports an error by returning what vp->fail returned, and must not unwind.
typedef struct vp_operator {
    uint32_t size;
    uint32_t flags;               // VP_OP_*
    const char *name;             // users write PLUGIN.NAME
    const char *help;             // its first line is the summary
    const vp_port *const *inputs; // each of these three lists ends with NULL, and may be NULL
    const vp_port *const *outputs;
    const vp_attr *const *attrs;
    uint32_t devices;     // VP_ON_*, or-ed; 0: VP_ON_CPU
    uint32_t max_pending; // a pipeline takes no more rows while so many calls are pending; 0: 8
    // Neighbours that `run` can see on either side of each row, within the row's segment.
    uint32_t window_before;
    uint32_t window_after;
    void *data; // `state` until `create` sets another

    // Optional. Checks the attributes and sets up `*state`. If it fails, `destroy` is not called.
    vp_status (*create)(vp_call *call, const vp_args *args, void **state);

    // Processes args->rows rows. A source has none, and ends by returning VP_OK.
    // VP_MORE sends on what was emitted so far; once there is room, `run` gets the same call again,
    //   before any later rows. Needs VP_OP_EMITS_ANY.
    // VP_PENDING keeps the call, its args and its inputs until vp->resume_call and vp->finish.
    //   Later rows may arrive meanwhile; the runtime restores the order.
    vp_status (*run)(vp_call *call, const vp_args *args);

    // Optional. Called alone, once after each segment of its input, such as a file, so that
    // temporal state stops there. An epoch's last rows are a segment even if nothing ended it. With
    // VP_OP_EMITS_ANY it may emit, and return as `run` does. An operator with a flush or a window
    // never gets rows of two segments in one call.
    vp_status (*flush)(vp_call *call, const vp_args *args);

    // Optional. The same once after each epoch, even an empty one, following its last `flush`.
    vp_status (*flush_epoch)(vp_call *call, const vp_args *args);

    // Optional. Called once every operator has flushed an epoch without an error: the moment to
    // give a file its final name.
    vp_status (*commit)(vp_call *call, const vp_args *args);

    // Optional. No other callback is running. Stop every thread of the operator's before
    // returning; the runtime then reclaims calls that are still pending.
    void (*destroy)(vp_call *call, const vp_args *args);
} vp_operator;

typedef struct vp_plugin {
    uint32_t size;
    uint16_t abi_major; // VP_ABI_MAJOR
    uint16_t abi_minor; // VP_ABI_TARGET
    const char *name;   // like every name here: lower-case letters, digits and _, a letter first
    const char *version;
    const char *help;
    const vp_operator *const *operators; // ends with NULL
    const char *const *needs; // extensions that it cannot do without; ends with NULL; may be NULL
} vp_plugin;

// For C: constant descriptions at file scope that name only what they set.
#define VP_PORT(...) (&(const vp_port){.size = sizeof(vp_port), __VA_ARGS__})
#define VP_ATTR(...) (&(const vp_attr){.size = sizeof(vp_attr), __VA_ARGS__})
#define VP_OPERATOR(...) (&(const vp_operator){.size = sizeof(vp_operator), __VA_ARGS__})
#define VP_PORTS(...) ((const vp_port *const[]){__VA_ARGS__, NULL})
#define VP_ATTRS(...) ((const vp_attr *const[]){__VA_ARGS__, NULL})
#define VP_OPERATORS(...) ((const vp_operator *const[]){__VA_ARGS__, NULL})

#endif
