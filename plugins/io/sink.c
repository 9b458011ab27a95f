#include "sink.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Items at least this large are written from where they lie.
enum { UNBUFFERED_BYTES = 64 << 10 };

static vp_status system_error(vp_call *call, const sink *out) {
    return vp->fail(call, VP_ERR_IO, "cannot write '%s': %s", out->name, strerror(errno));
}

static void close_file(const sink *out, vp_file **file) {
    out->files->close(*file);
    *file = NULL;
}

// -1 for a pipe or a device, which gives nothing back.
static int64_t size_of(const sink *out, const vp_file *file) {
    struct stat info;
    bool is_regular = !fstat(out->files->descriptor(file), &info) && S_ISREG(info.st_mode);
    return is_regular ? info.st_size : -1;
}

static void forget_unless_untouched(sink *out) {
    struct stat ours;
    struct stat named;
    if (out->published && (fstat(out->files->descriptor(out->published), &ours) ||
                           stat(out->path, &named) || ours.st_dev != named.st_dev ||
                           ours.st_ino != named.st_ino || ours.st_size != out->published_bytes))
        close_file(out, &out->published);
}

vp_status sink_open(vp_call *call, sink *out, const char *path, bool revises) {
    forget_unless_untouched(out);
    memcpy(out->path, path, strlen(path) + 1);
    out->buffered = 0;
    out->head_size = 0;
    return out->files->create(call, path, revises ? VP_FILE_SEEKS : 0, &out->stage);
}

static vp_status drain(vp_call *call, sink *out) {
    size_t bytes = out->buffered;
    out->buffered = 0;
    return out->files->write(call, out->stage, out->buffer, (int64_t)bytes);
}

vp_status sink_write(vp_call *call, sink *out, const void *data, size_t bytes) {
    if (bytes >= UNBUFFERED_BYTES || bytes > SINK_BUFFER_BYTES - out->buffered)
        VP_TRY(drain(call, out));
    if (bytes >= UNBUFFERED_BYTES)
        return out->files->write(call, out->stage, data, (int64_t)bytes);
    if (bytes)
        memcpy(out->buffer + out->buffered, data, bytes);
    out->buffered += bytes;
    return VP_OK;
}

// Gives `filter` a file's bytes from `at` up to `end`.
static vp_status read_back(vp_call *call, const sink *out, const vp_file *file, int64_t at,
                           int64_t end, sink_filter *filter, void *user) {
    char block[1 << 16];
    while (at < end) {
        size_t wanted = end - at < (int64_t)sizeof block ? (size_t)(end - at) : sizeof block;
        errno = EIO; // if the file has become shorter
        ssize_t bytes = pread(out->files->descriptor(file), block, wanted, at);
        if (bytes <= 0)
            return system_error(call, out);
        VP_TRY(filter(call, user, block, (size_t)bytes));
        at += bytes;
    }
    return VP_OK;
}

static vp_status to_stage(vp_call *call, void *user, const char *data, size_t bytes) {
    const sink *out = user;
    return out->files->write(call, out->stage, data, (int64_t)bytes);
}

static vp_status to_published(vp_call *call, void *user, const char *data, size_t bytes) {
    const sink *out = user;
    return out->files->write(call, out->published, data, (int64_t)bytes);
}

// The new content is written behind the old, and then moved to the start.
vp_status sink_rewrite(vp_call *call, sink *out, sink_filter *filter, void *user) {
    VP_TRY(drain(call, out));
    int64_t old = size_of(out, out->stage);
    if (old < 0)
        return VP_OK;
    if (out->published)
        VP_TRY(read_back(call, out, out->published, 0, out->published_bytes, filter, user));
    close_file(out, &out->published);
    VP_TRY(read_back(call, out, out->stage, 0, old, filter, user));
    VP_TRY(drain(call, out));

    int descriptor = out->files->descriptor(out->stage);
    int64_t end = size_of(out, out->stage);
    if (lseek(descriptor, 0, SEEK_SET) < 0)
        return system_error(call, out);
    VP_TRY(read_back(call, out, out->stage, old, end, to_stage, out));
    return ftruncate(descriptor, end - old) ? system_error(call, out) : VP_OK;
}

static vp_status write_head(vp_call *call, const sink *out, const vp_file *file) {
    if (out->head_size && pwrite(out->files->descriptor(file), out->head, out->head_size, 0) < 0)
        return system_error(call, out);
    return VP_OK;
}

vp_status sink_seal(vp_call *call, sink *out) {
    VP_TRY(drain(call, out));
    return sink_appends(out) ? VP_OK : write_head(call, out, out->stage);
}

static vp_status sync_file(vp_call *call, const sink *out, const vp_file *file) {
    bool has_failed = size_of(out, file) >= 0 && fdatasync(out->files->descriptor(file));
    return has_failed ? system_error(call, out) : VP_OK;
}

vp_status sink_sync(vp_call *call, const sink *out) {
    return sink_appends(out) ? VP_OK : sync_file(call, out, out->stage);
}

// The head changes last, so that it never counts data that is not there.
static vp_status append(vp_call *call, sink *out) {
    VP_TRY(read_back(call, out, out->stage, 0, size_of(out, out->stage), to_published, out));
    VP_TRY(sync_file(call, out, out->published));
    return write_head(call, out, out->published);
}

vp_status sink_commit(vp_call *call, sink *out) {
    if (sink_appends(out)) {
        vp_status status = append(call, out);
        if (status != VP_OK)
            (void)!ftruncate(out->files->descriptor(out->published), out->published_bytes);
        VP_TRY(status);
        close_file(out, &out->stage);
    } else {
        VP_TRY(out->files->commit(call, out->stage));
        out->published = out->stage;
        out->stage = NULL;
    }
    out->published_bytes = size_of(out, out->published);
    forget_unless_untouched(out);
    return VP_OK;
}

void sink_close(sink *out) {
    close_file(out, &out->stage);
    close_file(out, &out->published);
}
