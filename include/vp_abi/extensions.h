// Optional abilities, which a plugin asks for with vp->extension. A table only grows; a change
// of meaning gets a new number after the slash.
#ifndef VP_ABI_EXTENSIONS_H
#define VP_ABI_EXTENSIONS_H

#include "base.h"

#define VP_EXT_PROGRESS "vp.progress/1"
typedef struct vp_ext_progress {
    uint32_t size;
    uint32_t reserved;
    // A source says how much of its work is done, from 0 to 1. [any-thread]
    void (*report)(vp_op *op, double fraction);
} vp_ext_progress;

#define VP_EXT_CUDA "vp.cuda/1"
typedef struct vp_ext_cuda {
    uint32_t size;
    uint32_t reserved;
    // A CUdevice_attribute of the operator's device, such as 16 for its number of
    // multiprocessors; -1 on the CPU or if there is no such attribute. [any-thread]
    int32_t (*attribute)(const vp_op *op, int32_t attribute);
} vp_ext_cuda;

#endif
