// Lets a source go on where an earlier run stopped. Each file is one segment.
#ifndef VIDEO_RESUME_H
#define VIDEO_RESUME_H

#include "input/paths.h"

// Call it from `create`. Sets `*finished` to the number of files to leave out.
vp_status resume_files(vp_call *call, vp_op *op, const paths *files, int64_t *finished);

// Lets a later run say again that this file was skipped, and accept that it has been repaired.
vp_status resume_note_skipped(vp_call *call, int64_t place);

#endif
