#include "outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_LINKS = 40, WAIT_MS = 50, WRITEBACK_BYTES = 4 << 20 };

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// The path of `name` in the folder that holds `path`.
static int beside(char out[PATH_MAX], const char *path, const char *name) {
    int folder = name[0] == '/' ? 0 : (int)(base_name(path) - path);
    return snprintf(out, PATH_MAX, "%.*s%s", folder, path, name) < PATH_MAX ? 0 : ENAMETOOLONG;
}

static bool lies_in_proc(const char *path) {
    char folder[PATH_MAX];
    struct statfs system;
    return !beside(folder, path, ".") && !statfs(folder, &system) &&
           system.f_type == PROC_SUPER_MAGIC;
}

// Follows links, dangling ones too, but not those of /proc/self/fd, and makes the path absolute.
static int resolve(char out[PATH_MAX], const char *path) {
    char target[PATH_MAX];
    char next[PATH_MAX];
    int error = beside(out, "", path);
    for (int links = 0; !error; links++) {
        ssize_t length = readlink(out, target, sizeof target - 1);
        if (length < 0 || lies_in_proc(out))
            break;
        target[length] = '\0';
        error = links < MAX_LINKS ? beside(next, out, target) : ELOOP;
        memcpy(out, next, PATH_MAX);
    }
    if (error || (error = beside(next, out, ".")))
        return error;
    if (!realpath(next, target))
        return errno;
    if (snprintf(next, PATH_MAX, "%s/%s", target[1] ? target : "", base_name(out)) >= PATH_MAX)
        return ENAMETOOLONG;
    memcpy(out, next, PATH_MAX);
    return 0;
}

static int hidden_name(char out[PATH_MAX], const char *path) {
    unsigned long long random;
    char name[32];
    if (getrandom(&random, sizeof random, 0) < 0)
        return errno;
    snprintf(name, sizeof name, ".vp-%016llx.tmp", random);
    return beside(out, path, name);
}

static int open_unnamed(outfile *file) {
    char name[PATH_MAX];
    int error = beside(name, file->path, ".");
    if (error)
        return error;
    // Naming such a file takes /proc.
    if (!access("/proc/self/fd", F_OK))
        file->fd = open(name, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (file->fd >= 0 || (error = hidden_name(name, file->path)))
        return error;
    file->fd = open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
    if (file->fd < 0)
        return errno;
    memcpy(file->hidden, name, PATH_MAX);
    return 0;
}

static bool is_cancelled(const outfile *file) {
    return file->cancelled && file->cancelled(file->user);
}

static int open_direct(outfile *file, const struct stat *target) {
    file->direct = true;
    if (lies_in_proc(file->path) && !S_ISFIFO(target->st_mode)) {
        // Sharing the descriptor keeps its position, and so the meaning of the shell's > and >>.
        char *end;
        long inherited = strtol(base_name(file->path), &end, 10);
        if (*end)
            return EACCES;
        file->fd = fcntl((int)inherited, F_DUPFD_CLOEXEC, 0);
        return file->fd < 0 ? errno : 0;
    }
    while ((file->fd = open(file->path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0) {
        if (errno != ENXIO || !S_ISFIFO(target->st_mode))
            return errno;
        if (lies_in_proc(file->path))
            return EPIPE;
        if (is_cancelled(file))
            return ECANCELED;
        poll(NULL, 0, WAIT_MS); // a named pipe that has no reader yet
    }
    return 0;
}

static void reset(outfile *file) {
    *file = (outfile){.fd = -1, .cancelled = file->cancelled, .user = file->user};
}

int outfile_open(outfile *file, const char *path) {
    reset(file);
    int error = *path ? resolve(file->path, strcmp(path, "-") ? path : "/dev/stdout") : ENOENT;
    if (error)
        return error;
    struct stat earlier;
    if (stat(file->path, &earlier))
        return errno == ENOENT ? open_unnamed(file) : errno;
    if (S_ISDIR(earlier.st_mode))
        return EISDIR;
    if (!S_ISREG(earlier.st_mode) || lies_in_proc(file->path))
        return open_direct(file, &earlier);
    if (access(file->path, W_OK))
        return errno;
    error = open_unnamed(file);
    // A private file stays private. Some file systems have no modes, so a refusal is no error.
    if (!error)
        fchmod(file->fd, earlier.st_mode & 0777);
    return error;
}

int outfile_open_scratch(outfile *file) {
    reset(file);
    const char *folder = getenv("TMPDIR");
    snprintf(file->path, PATH_MAX, "%s/vp-XXXXXX", folder && *folder ? folder : P_tmpdir);
    file->fd = mkostemp(file->path, O_CLOEXEC);
    return file->fd < 0 || unlink(file->path) ? errno : 0;
}

int outfile_write(outfile *file, const void *data, size_t bytes) {
    int64_t before = file->size;
    for (const char *next = data; bytes;) {
        ssize_t written = write(file->fd, next, bytes);
        if (written >= 0) {
            next += written;
            bytes -= (size_t)written;
            file->size += written;
        } else if (errno != EAGAIN && errno != EINTR) {
            return errno;
        } else if (is_cancelled(file)) {
            return ECANCELED;
        } else {
            poll(&(struct pollfd){.fd = file->fd, .events = POLLOUT}, 1, WAIT_MS);
        }
    }
    // Keep the disk busy meanwhile, so that the final sync has little to wait for.
    int64_t from = before - before % WRITEBACK_BYTES;
    int64_t to = file->size - file->size % WRITEBACK_BYTES;
    if (!file->direct && to > from)
        sync_file_range(file->fd, from, to - from, SYNC_FILE_RANGE_WRITE);
    return 0;
}

int outfile_copy(outfile *file, const outfile *from) {
    char block[1 << 16];
    int64_t offset = 0;
    ssize_t bytes;
    while ((bytes = pread(from->fd, block, sizeof block, offset)) > 0) {
        int error = outfile_write(file, block, (size_t)bytes);
        if (error)
            return error;
        offset += bytes;
    }
    return bytes < 0 ? errno : 0;
}

int outfile_sync(outfile *file) { return !file->direct && fdatasync(file->fd) ? errno : 0; }

int outfile_publish(outfile *file) {
    if (file->direct)
        return 0;
    if (!file->hidden[0]) {
        char self[32];
        char name[PATH_MAX];
        snprintf(self, sizeof self, "/proc/self/fd/%d", file->fd);
        if (!linkat(AT_FDCWD, self, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW))
            return 0;
        // Only rename replaces a file, and it needs a name to start from.
        int error = errno == EEXIST ? hidden_name(name, file->path) : errno;
        if (error)
            return error;
        if (linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW))
            return errno;
        memcpy(file->hidden, name, PATH_MAX);
    }
    if (rename(file->hidden, file->path))
        return errno;
    file->hidden[0] = '\0';
    return 0;
}

void outfile_close(outfile *file) {
    if (file->hidden[0])
        unlink(file->hidden);
    if (file->fd >= 0)
        close(file->fd);
    reset(file);
}
