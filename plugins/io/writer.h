// The callbacks that the three writers share. An operator's `data` is its format.
#ifndef VP_IO_WRITER_H
#define VP_IO_WRITER_H

#include "format.h"

enum { ATTR_PATH, ATTR_ROWS };

vp_status writer_create(vp_call *call, const vp_args *args, void **state);
vp_status writer_run(vp_call *call, const vp_args *args);
vp_status writer_flush(vp_call *call, const vp_args *args);
vp_status writer_flush_epoch(vp_call *call, const vp_args *args);
vp_status writer_commit(vp_call *call, const vp_args *args);
void writer_destroy(vp_call *call, const vp_args *args);

#endif
