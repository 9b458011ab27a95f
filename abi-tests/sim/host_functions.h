// Driver functions that hosts call and vp does not, in the form of CU_FUNCTIONS.
#ifndef VP_SIM_HOST_FUNCTIONS_H
#define VP_SIM_HOST_FUNCTIONS_H

extern "C" {
#include "../../runtime/device/driver.h"
}

#define HOST_FUNCTIONS(X)                                                                          \
    X(CtxGetCurrent, 4000, cu_context *context)                                                    \
    X(CtxSynchronize, 2000, void)                                                                  \
    X(StreamDestroy, 4000, vp_stream stream)                                                       \
    X(StreamBeginCapture, 10010, vp_stream stream, int mode)                                       \
    X(StreamEndCapture, 10000, vp_stream stream, void **graph)

#endif
