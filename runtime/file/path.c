#include "path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

bool path_identify(const char *path, file_id *out) {
    struct statx info;
    if (statx(AT_FDCWD, path, 0, STATX_TYPE | STATX_INO | STATX_BTIME, &info) ||
        !S_ISREG(info.stx_mode))
        return false;
    *out = (file_id){makedev(info.stx_dev_major, info.stx_dev_minor), info.stx_ino};
    if (info.stx_mask & STATX_BTIME)
        out->born = (uint64_t)info.stx_btime.tv_sec * 1000000000 + info.stx_btime.tv_nsec;
    return true;
}

const char *path_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int path_beside(char out[PATH_MAX], const char *path, const char *name) {
    int folder = name[0] == '/' ? 0 : (int)(path_base_name(path) - path);
    return snprintf(out, PATH_MAX, "%.*s%s", folder, path, name) < PATH_MAX ? 0 : ENAMETOOLONG;
}

bool path_lies_in_proc(const char *path) {
    char folder[PATH_MAX];
    struct statfs system;
    return !path_beside(folder, path, ".") && !statfs(folder, &system) &&
           system.f_type == PROC_SUPER_MAGIC;
}

int path_resolve(char out[PATH_MAX], const char *path) {
    char target[PATH_MAX];
    char next[PATH_MAX];
    int error = *path ? path_beside(out, "", path) : ENOENT;
    for (int links = 0; !error; links++) {
        ssize_t length = readlink(out, target, sizeof target - 1);
        if (length < 0 || path_lies_in_proc(out))
            break;
        target[length] = '\0';
        error = links < MAX_LINKS ? path_beside(next, out, target) : ELOOP;
        memcpy(out, next, PATH_MAX);
    }
    if (error || (error = path_beside(next, out, ".")))
        return error;
    if (!realpath(next, target))
        return errno;
    if (snprintf(next, PATH_MAX, "%s/%s", target[1] ? target : "", path_base_name(out)) >= PATH_MAX)
        return ENAMETOOLONG;
    memcpy(out, next, PATH_MAX);
    return 0;
}

const char *path_shorten(const char *path) {
    char folder[PATH_MAX];
    if (path[0] != '/' || !getcwd(folder, sizeof folder))
        return path;
    size_t length = strlen(folder);
    bool is_inside = !strncmp(path, folder, length) && path[length] == '/' && path[length + 1];
    return is_inside ? path + length + 1 : path;
}
