// "vp.files/1": the runtime's files, on an operator's behalf.
#include "call.h"

static int32_t is_cancelled(void *op) { return api_table()->cancelled(op); }

static vp_status files_reads(vp_call *call, const char *path) {
    return path ? claimant_reads(&call->op->files, path, &call->error)
                : misuse(call, "`reads` needs a path");
}

static vp_status files_create(vp_call *call, const char *path, uint32_t flags, vp_file **out) {
    vp_file_config config = {sizeof config, flags, is_cancelled, call->op};
    return file_create(&call->op->files, path, &config, out, &call->error);
}

static vp_status files_write(vp_call *call, vp_file *file, const void *data, int64_t bytes) {
    return vp_file_write(file, data, bytes, &call->error);
}

static vp_status files_commit(vp_call *call, vp_file *file) {
    return vp_file_commit(file, &call->error);
}

const vp_ext_files files_extension = {.size = sizeof(vp_ext_files),
                                      .reads = files_reads,
                                      .create = files_create,
                                      .write = files_write,
                                      .descriptor = vp_file_descriptor,
                                      .commit = files_commit,
                                      .close = vp_file_close};
