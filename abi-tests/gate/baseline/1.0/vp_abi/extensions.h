// Optional abilities, which a plugin asks for with vp->extension. A table only grows; a change
// of meaning gets a new number after the slash.
#ifndef VP_ABI_EXTENSIONS_H
#define VP_ABI_EXTENSIONS_H

#include "schema.h"

// A side context is for a library that synchronises the current context, as NVDEC does to make a
// decoder. That would wait for all of the host's work, and break its stream captures. A side
// context shares the device's memory and streams, but is synchronised by itself.
typedef struct vp_side_context vp_side_context;

#define VP_EXT_CUDA "vp.cuda/1"
typedef struct vp_ext_cuda {
    uint32_t size;
    uint32_t reserved;
    // A CUdevice_attribute of the operator's device, such as 16 for its number of
    // multiprocessors; -1 on the CPU or if there is no such attribute. [any-thread]
    int32_t (*attribute)(const vp_op *op, int32_t attribute);
    // Gives NULL on the CPU, and with a warning if the driver cannot make one. The functions below
    // then do nothing. Destroy it before `destroy` returns. [in-call]
    vp_side_context *(*side_create)(vp_call *call);
    // Makes it current until it is left, on the same thread and with no other vp function called in
    // between. [one-at-a-time]
    void (*side_enter)(vp_side_context *side);
    // [one-at-a-time]
    void (*side_leave)(vp_side_context *side);
    // [one-at-a-time]
    void (*side_destroy)(vp_side_context *side);
} vp_ext_cuda;

// Resuming a run from the progress file of vp_pipeline_config. Segments are counted from 0 over
// the whole job. Without such a file nothing is left out, and saving does nothing.
#define VP_EXT_RESUME "vp.resume/1"
typedef struct vp_ext_resume {
    uint32_t size;
    uint32_t reserved;
    // Whether the operator's pipeline has a progress file. [any-thread]
    int32_t (*active)(const vp_op *op);
    // How many segments the sources leave out, which may be more than they have: the least that
    // the host, or any operator with a `commit`, has saved. [any-thread]
    int64_t (*first_segment)(const vp_op *op);
    // A note that this operator saved in an earlier run, oldest first, with its segment; NULL past
    // the last. Valid until `destroy` returns. [any-thread]
    const char *(*saved)(const vp_op *op, int64_t index, int64_t *segment);
    // Records that this operator needs no segment before `segment` again. A later run may still
    // give it earlier ones, which it must pass on without doing its work twice. [in-call]
    vp_status (*save)(vp_call *call, int64_t segment, const char *note);
} vp_ext_resume;

#endif
