// The callbacks that all four operators share.
#ifndef IMAGE_OPERATOR_H
#define IMAGE_OPERATOR_H

#include <vp_abi/plugin.h>

vp_status create_operator(vp_call *call, const vp_args *args, const vp_operator *schema,
                          int32_t operation, void **out);
vp_status run_operator(vp_call *call, const vp_args *args);
void destroy_operator(vp_call *call, const vp_args *args);

#endif
