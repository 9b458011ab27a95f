// DLPack import, for the tier that knows which heap a runtime has.
#ifndef VP_MEMORY_EXCHANGE_H
#define VP_MEMORY_EXCHANGE_H

#include "items.h"

#include <vp_abi/dlpack.h>

vp_status dlpack_import(heap *h, DLManagedTensorVersioned *tensor, vp_stream stream, vp_item **out,
                        vp_error *err);
vp_status dlpack_import_legacy(heap *h, DLManagedTensor *tensor, vp_stream stream, vp_item **out,
                               vp_error *err);

#endif
