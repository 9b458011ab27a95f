// The callbacks that all four operators share.
#ifndef IMAGE_OPERATOR_H
#define IMAGE_OPERATOR_H

#include <vp_abi/plugin.h>

// The operator's `data` points at its OP_* number.
vp_status create_operator(vp_call *call, const vp_args *args, void **out);
vp_status run_operator(vp_call *call, const vp_args *args);
void destroy_operator(vp_call *call, const vp_args *args);

#endif
