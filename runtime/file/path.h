// Paths, and what tells one file from another. Functions that return an int give 0 or an errno.
#ifndef VP_FILE_PATH_H
#define VP_FILE_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

// An inode's number is given out again once its file is deleted, so its birth is part of this.
typedef struct file_id {
    uint64_t device;
    uint64_t inode;
    uint64_t born;
} file_id;

// False unless `path` leads to a regular file.
bool path_identify(const char *path, file_id *out);

// Follows links, dangling ones too, but not those of /proc/self/fd, and makes the path absolute.
int path_resolve(char out[PATH_MAX], const char *path);

// The path of `name` in the folder that holds `path`.
int path_beside(char out[PATH_MAX], const char *path, const char *name);

const char *path_base_name(const char *path);
bool path_lies_in_proc(const char *path);

// For messages: the end of `path`, without the working directory.
const char *path_shorten(const char *path);

#endif
