// Files that get their name only when complete, and never replace an input.
//
// An operator says which files it reads. While it lives, no operator of its pipeline and no file of
// the host's may replace one, whichever is named first and by whatever path. Two writers in one
// process cannot share a path. Both are refused with VP_ERR_USAGE.
#ifndef VP_ABI_FILE_H
#define VP_ABI_FILE_H

#include "schema.h"

typedef struct vp_file vp_file;

// The writer needs a descriptor to seek in. A pipe then gets its data only at the commit, from a
// nameless file in TMPDIR; otherwise it gets it as it comes.
#define VP_FILE_SEEKS 1U

// ---- For hosts

typedef struct vp_file_config {
    uint32_t size;
    uint32_t flags; // VP_FILE_*
    // Called about 20 times a second during a wait for a pipe's reader. Nonzero ends that wait with
    // VP_ERR_CANCELLED.
    int32_t (*interrupted)(void *user);
    void *user;
} vp_file_config;

// Starts an empty file for `path`, where "-" is standard output. Links are followed, and an earlier
// file is untouched until the commit. `config` may be NULL. [any-thread]
VP_EXPORT vp_status vp_file_create(const char *path, const vp_file_config *config, vp_file **out,
                                   vp_error *err);

// Writes all of `data` at the descriptor's position, with no buffer. After a failure, later writes
// and the commit give the same error. [one-at-a-time]
VP_EXPORT vp_status vp_file_write(vp_file *file, const void *data, int64_t bytes, vp_error *err);

// A descriptor to seek in, read and write, or to lend to a library, until the file is closed.
// Without VP_FILE_SEEKS it is -1 for a pipe, a device or standard output. [any-thread]
VP_EXPORT int32_t vp_file_descriptor(const vp_file *file);

// Waits until the data is on the disk, and gives the file its name, once. It replaces an earlier
// file in one step and takes its permissions. Later writes change a regular file in place.
// [one-at-a-time]
VP_EXPORT vp_status vp_file_commit(vp_file *file, vp_error *err);

// Discards the file, unless it was committed. Accepts NULL. [one-at-a-time]
VP_EXPORT void vp_file_close(vp_file *file);

// ---- For plugins

// The same functions. A wait ends when the operator is cancelled, and files still open after
// `destroy` are closed. A committed file's path stays the operator's until the end of the epoch.
#define VP_EXT_FILES "vp.files/1"
typedef struct vp_ext_files {
    uint32_t size;
    uint32_t reserved;
    // Says that the operator reads `path`, where "-" is standard input. Say it in `create` where
    // you can, before any writer has run. What is no regular file is passed over. [in-call]
    vp_status (*reads)(vp_call *call, const char *path);
    // `flags` are VP_FILE_*. [in-call]
    vp_status (*create)(vp_call *call, const char *path, uint32_t flags, vp_file **out);
    // [in-call], and [one-at-a-time] for the file
    vp_status (*write)(vp_call *call, vp_file *file, const void *data, int64_t bytes);
    // [any-thread]
    int32_t (*descriptor)(const vp_file *file);
    // [in-call], and [one-at-a-time] for the file
    vp_status (*commit)(vp_call *call, vp_file *file);
    // [one-at-a-time]
    void (*close)(vp_file *file);
} vp_ext_files;

#endif
