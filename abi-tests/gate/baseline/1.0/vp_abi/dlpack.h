// For hosts: exchanging tensors through DLPack 1.x, without a copy.
#ifndef VP_ABI_DLPACK_H
#define VP_ABI_DLPACK_H

#include "item.h"

#include <dlpack/dlpack.h>

// DLPack's structs hold an enum and padding, so -fshort-enums and -fpack-struct change them.
typedef char vp_dlpack_needs_default_layout[sizeof(DLDeviceType) == 4 && sizeof(DLTensor) == 48 &&
                                                    sizeof(DLManagedTensorVersioned) == 80
                                                ? 1
                                                : -1];

// Takes ownership of `tensor`, even on failure. Its data is ready once the work now on `stream` is
// done, and its deleter runs as the callback of vp_item_wrap does. Pinned memory counts as the
// CPU's, and managed memory as its device's. A broadcast tensor is read-only. [any-thread]
VP_EXPORT vp_status vp_dlpack_import(vp_runtime *runtime, DLManagedTensorVersioned *tensor,
                                     vp_stream stream, vp_item **out, vp_error *err);

// The same for the struct from before DLPack 1.0. [any-thread]
VP_EXPORT vp_status vp_dlpack_import_legacy(vp_runtime *runtime, DLManagedTensor *tensor,
                                            vp_stream stream, vp_item **out, vp_error *err);

// Exports what vp_item_as_tensor gives, ready for the consumer to read and write on `stream` (with
// VP_NO_STREAM, and for host memory: now). DLPACK_FLAG_BITMASK_IS_COPIED says if it is a copy.
// The deleter may run on any thread at any time, and touches neither CUDA nor any callback. The
// memory is reused only behind all work that is on any stream by then. A later call on the item
// with VP_NO_STREAM starts behind every stream, and waits for its own work. [any-thread]
VP_EXPORT vp_status vp_dlpack_export(vp_item *item, vp_stream stream,
                                     DLManagedTensorVersioned **out, vp_error *err);

// The same for the struct from before DLPack 1.0. [any-thread]
VP_EXPORT vp_status vp_dlpack_export_legacy(vp_item *item, vp_stream stream, DLManagedTensor **out,
                                            vp_error *err);

#endif
