// Optional abilities, which a plugin asks for with vp->extension. A table only grows; a change
// of meaning gets a new number after the slash.
#ifndef VP_ABI_EXTENSIONS_H
#define VP_ABI_EXTENSIONS_H

#include "schema.h"

#define VP_EXT_CUDA "vp.cuda/1"
typedef struct vp_ext_cuda {
    uint32_t size;
    uint32_t reserved;
    // A CUdevice_attribute of the operator's device, such as 16 for its number of
    // multiprocessors; -1 on the CPU or if there is no such attribute. [any-thread]
    int32_t (*attribute)(const vp_op *op, int32_t attribute);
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
    // any operator with a `commit` has saved. [any-thread]
    int64_t (*first_segment)(const vp_op *op);
    // A note that this operator saved in an earlier run, oldest first, with its segment; NULL past
    // the last. Valid until `destroy` returns. [any-thread]
    const char *(*saved)(const vp_op *op, int64_t index, int64_t *segment);
    // Records that this operator needs no segment before `segment` again. A later run may still
    // give it earlier ones, which it must pass on without doing its work twice. [in-call]
    vp_status (*save)(vp_call *call, int64_t segment, const char *note);
} vp_ext_resume;

#endif
