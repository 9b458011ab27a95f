// The callbacks of the three operators.
#ifndef VIDEO_OPERATORS_H
#define VIDEO_OPERATORS_H

#include "video.h"

vp_status read_create(vp_call *call, const vp_args *args, void **state);
vp_status read_run(vp_call *call, const vp_args *args);
vp_status decode_create(vp_call *call, const vp_args *args, void **state);
vp_status decode_run(vp_call *call, const vp_args *args);
void reader_destroy(vp_call *call, const vp_args *args); // of both

vp_status probe_create(vp_call *call, const vp_args *args, void **state);
vp_status probe_run(vp_call *call, const vp_args *args);
void probe_destroy(vp_call *call, const vp_args *args);

#endif
