// Until its commit a file has no name at all where the file system offers O_TMPFILE, so that even
// kill -9 leaves nothing behind; elsewhere it has a hidden one.
// Functions that return an int give 0 or an errno.
#include "output.h"

#include "fail.h"
#include "process.h"
#include "sized.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WAIT_MS = 50, WRITEBACK_BYTES = 4 << 20 };

struct vp_file {
    file_claim claim; // first, so that a claim leads back to its file
    claimant host;    // the claim's owner, unless an operator is
    vp_file_config config;
    int generation;
    int stage;             // holds the data out of sight; -1 if that goes straight to the stream
    int stream;            // the pipe, device or inherited descriptor at the path, or -1
    char hidden[PATH_MAX]; // the stage's name, or ""
    int64_t written;
    int error; // of the first write that failed
    bool is_committed;
    char name[];
};

static vp_status explain(const vp_file *file, int error, vp_error *err) {
    if (error == ECANCELED)
        return fail(err, VP_ERR_CANCELLED, "cancelled while waiting for '%s'", file->name);
    if (error == ENOENT)
        return fail(err, VP_ERR_IO, "cannot write '%s': its folder does not exist; create it",
                    file->name);
    if (error)
        return fail(err, VP_ERR_IO, "cannot write '%s': %s", file->name, strerror(error));
    return VP_OK;
}

static bool is_interrupted(const vp_file *file) {
    return file->config.interrupted && file->config.interrupted(file->config.user);
}

static bool is_inherited(const vp_file *file) { return file->generation != process_generation; }

// ---- Opening

static int hidden_name(char out[PATH_MAX], const char *path) {
    unsigned long long random;
    char name[32];
    if (getrandom(&random, sizeof random, 0) < 0)
        return errno;
    snprintf(name, sizeof name, ".vp-%016llx.tmp", random);
    return path_beside(out, path, name);
}

static int open_stage(vp_file *file, mode_t mode) {
    char name[PATH_MAX];
    int error = path_beside(name, file->claim.path, ".");
    if (error)
        return error;
    // Naming such a file takes /proc.
    if (!access("/proc/self/fd", F_OK))
        file->stage = open(name, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (file->stage >= 0 || (error = hidden_name(name, file->claim.path)))
        return error;
    file->stage = open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (file->stage < 0)
        return errno;
    memcpy(file->hidden, name, PATH_MAX);
    return 0;
}

static int open_stream(vp_file *file, mode_t mode) {
    const char *path = file->claim.path;
    if (path_lies_in_proc(path) && !S_ISFIFO(mode)) {
        // Sharing the descriptor keeps its position, and so the meaning of the shell's > and >>.
        char *end;
        long inherited = strtol(path_base_name(path), &end, 10);
        if (*end)
            return EACCES;
        file->stream = fcntl((int)inherited, F_DUPFD_CLOEXEC, 0);
        return file->stream < 0 ? errno : 0;
    }
    while ((file->stream = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0) {
        if (errno != ENXIO || !S_ISFIFO(mode))
            return errno;
        if (path_lies_in_proc(path))
            return EPIPE;
        if (is_interrupted(file))
            return ECANCELED;
        poll(NULL, 0, WAIT_MS); // a named pipe that has no reader yet
    }
    return 0;
}

static int open_target(vp_file *file) {
    struct stat earlier;
    if (stat(file->claim.path, &earlier))
        return errno == ENOENT ? open_stage(file, 0666) : errno;
    if (S_ISDIR(earlier.st_mode))
        return EISDIR;
    if (S_ISREG(earlier.st_mode) && !path_lies_in_proc(file->claim.path))
        return access(file->claim.path, W_OK) ? errno : open_stage(file, earlier.st_mode & 0777);
    int error = open_stream(file, earlier.st_mode);
    file->claim.is_shared =
        !error && S_ISCHR(earlier.st_mode) && lseek(file->stream, 0, SEEK_CUR) >= 0;
    return error;
}

static vp_status open_scratch(vp_file *file, vp_error *err) {
    char name[PATH_MAX];
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : P_tmpdir;
    snprintf(name, sizeof name, "%s/vp-XXXXXX", folder);
    file->stage = mkostemp(name, O_CLOEXEC);
    if (file->stage >= 0 && !unlink(name))
        return VP_OK;
    return fail(err, VP_ERR_IO, "cannot keep the data for '%s' in '%s': %s; set TMPDIR", file->name,
                folder, strerror(errno));
}

static vp_status open_file(vp_file *file, const char *path, vp_error *err) {
    if (file->config.flags & ~VP_FILE_SEEKS)
        return fail(err, VP_ERR_USAGE, "the flags %#x are not known to this runtime",
                    file->config.flags);
    int error = path_resolve(file->claim.path, strcmp(path, "-") ? path : "/dev/stdout");
    VP_TRY(explain(file, error ? error : open_target(file), err));
    VP_TRY(claim_take(&file->claim, err));
    bool lacks_descriptor = (file->config.flags & VP_FILE_SEEKS) && vp_file_descriptor(file) < 0;
    return lacks_descriptor ? open_scratch(file, err) : VP_OK;
}

vp_status file_create(claimant *owner, const char *path, const vp_file_config *config,
                      vp_file **out, vp_error *err) {
    if (!path || !*path)
        return fail(err, VP_ERR_USAGE, "the path is empty; name a file to write");
    if (config && config->size == 0)
        return fail(err, VP_ERR_USAGE, "set vp_file_config.size to its sizeof");
    const char *name = path_shorten(path);
    vp_file *file = calloc(1, sizeof *file + strlen(name) + 1);
    if (!file)
        return no_memory(err);
    file->claim.owner = owner ? owner : &file->host;
    file->claim.name = memcpy(file->name, name, strlen(name) + 1);
    file->generation = process_generation;
    file->stage = file->stream = -1;
    sized_read(&file->config, sizeof file->config, config);
    vp_status status = open_file(file, path, err);
    if (status == VP_OK)
        *out = file;
    else
        vp_file_close(file);
    return status;
}

vp_status vp_file_create(const char *path, const vp_file_config *config, vp_file **out,
                         vp_error *err) {
    return file_create(NULL, path, config, out, err);
}

int32_t vp_file_descriptor(const vp_file *file) {
    // What goes to /dev/null need not be kept anywhere.
    bool seeks_in_place = file->claim.is_shared && (file->config.flags & VP_FILE_SEEKS);
    return seeks_in_place ? file->stream : file->stage;
}

// ---- Writing

// A reader that has gone must give an error, not end the host.
static ssize_t write_without_signal(int to, const void *data, size_t bytes) {
    sigset_t pipe;
    sigset_t before;
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe, &before);
    ssize_t written = write(to, data, bytes);
    int error = errno;
    if (written < (ssize_t)bytes)
        sigtimedwait(&pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return written;
}

static int write_all(const vp_file *file, int to, const char *data, size_t bytes) {
    while (bytes) {
        ssize_t written = (to == file->stream ? write_without_signal : write)(to, data, bytes);
        if (written >= 0) {
            data += written;
            bytes -= (size_t)written;
        } else if (errno != EAGAIN && errno != EINTR) {
            return errno;
        } else if (is_interrupted(file)) {
            return ECANCELED;
        } else {
            poll(&(struct pollfd){.fd = to, .events = POLLOUT}, 1, WAIT_MS);
        }
    }
    return 0;
}

// Keeps the disk busy meanwhile, so that the commit has little to wait for.
static void start_writeback(vp_file *file, int64_t bytes) {
    int64_t from = file->written - file->written % WRITEBACK_BYTES;
    file->written += bytes;
    int64_t to = file->written - file->written % WRITEBACK_BYTES;
    if (to > from)
        sync_file_range(file->stage, from, to - from, SYNC_FILE_RANGE_WRITE);
}

vp_status vp_file_write(vp_file *file, const void *data, int64_t bytes, vp_error *err) {
    if (is_inherited(file))
        return process_refuse(file->generation, err);
    if (!file->error)
        file->error = bytes < 0 ? EINVAL
                                : write_all(file, file->stage >= 0 ? file->stage : file->stream,
                                            data, (size_t)bytes);
    if (!file->error && file->stream < 0)
        start_writeback(file, bytes);
    return explain(file, file->error, err);
}

// ---- Committing

static int pour_into_stream(const vp_file *file) {
    char block[1 << 16];
    int64_t offset = 0;
    ssize_t bytes = 0;
    while (file->stage >= 0 && (bytes = pread(file->stage, block, sizeof block, offset)) > 0) {
        int error = write_all(file, file->stream, block, (size_t)bytes);
        if (error)
            return error;
        offset += bytes;
    }
    return bytes < 0 ? errno : 0;
}

static int give_name(vp_file *file) {
    const char *path = file->claim.path;
    // As it is now. Some file systems have no modes, so a refusal is no error.
    struct stat earlier;
    if (!stat(path, &earlier))
        fchmod(file->stage, earlier.st_mode & 0777);
    if (!file->hidden[0]) {
        char self[32];
        char name[PATH_MAX];
        snprintf(self, sizeof self, "/proc/self/fd/%d", file->stage);
        if (!linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW))
            return 0;
        // Only rename replaces a file, and it needs a name to start from.
        int error = errno == EEXIST ? hidden_name(name, path) : errno;
        if (error)
            return error;
        if (linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW))
            return errno;
        memcpy(file->hidden, name, PATH_MAX);
    }
    if (rename(file->hidden, path))
        return errno;
    file->hidden[0] = '\0';
    return 0;
}

vp_status vp_file_commit(vp_file *file, vp_error *err) {
    if (is_inherited(file))
        return process_refuse(file->generation, err);
    if (file->is_committed)
        return fail(err, VP_ERR_USAGE, "'%s' is committed already", file->name);
    // A full or failing disk may first show here.
    if (!file->error && file->stream < 0 && fdatasync(file->stage))
        file->error = errno;
    VP_TRY(explain(file, file->error, err));
    VP_TRY(claim_confirm(&file->claim, err));
    file->error = file->stream < 0 ? give_name(file) : pour_into_stream(file);
    VP_TRY(explain(file, file->error, err));
    file->is_committed = true;
    return claim_settle(&file->claim, err);
}

void vp_file_close(vp_file *file) {
    if (!file || is_inherited(file))
        return;
    if (file->hidden[0])
        unlink(file->hidden);
    if (file->stage >= 0)
        close(file->stage);
    if (file->stream >= 0)
        close(file->stream);
    claim_drop(&file->claim);
    claimant_leave(&file->host);
    free(file);
}

void file_close_all(claimant *owner) {
    for (file_claim *each = owner->claims, *next; each; each = next) {
        next = each->next;
        vp_file_close((vp_file *)each);
    }
    claimant_leave(owner);
}
