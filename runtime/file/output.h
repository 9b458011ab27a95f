// vp_file, for the runtime's own use: the same files, made on an operator's behalf.
#ifndef VP_FILE_OUTPUT_H
#define VP_FILE_OUTPUT_H

#include "claims.h"

#include <vp_abi/file.h>

// As vp_file_create, which has no `owner`.
vp_status file_create(claimant *owner, const char *path, const vp_file_config *config,
                      vp_file **out, vp_error *err);

// Closes what `owner` has left open, and ends its claims. No other thread may be using it.
void file_close_all(claimant *owner);

#endif
