#include "sink.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Items at least this large are written from where they lie.
enum { UNBUFFERED_BYTES = 64 << 10 };

void sink_init(sink *out, bool (*cancelled)(void *user), void *user) {
    out->stage = (outfile){.fd = -1, .cancelled = cancelled, .user = user};
    out->published = out->stage;
    out->pipe = out->stage;
}

// Moves a file's descriptor and names, leaving `from` closed.
static void move(outfile *to, outfile *from) {
    *to = *from;
    from->fd = -1;
    from->hidden[0] = '\0';
}

static bool is_untouched(const outfile *file) {
    struct stat ours;
    struct stat named;
    return !fstat(file->fd, &ours) && !stat(file->path, &named) && ours.st_dev == named.st_dev &&
           ours.st_ino == named.st_ino && ours.st_size == file->size;
}

// Such a device can serve any number of writers, and has no start that could be revised.
static bool is_like_dev_null(const outfile *file) {
    struct stat info;
    return !fstat(file->fd, &info) && S_ISCHR(info.st_mode) && lseek(file->fd, 0, SEEK_CUR) >= 0;
}

int sink_open(sink *out, const char *path, bool revises) {
    if (sink_appends(out) && !is_untouched(&out->published))
        outfile_close(&out->published);
    out->buffered = 0;
    out->head_size = 0;
    int error = outfile_open(&out->stage, path);
    if (error || is_like_dev_null(&out->stage))
        return error;
    error = claim_take(&out->claim, out->stage.path);
    if (!error && out->stage.direct && revises) {
        move(&out->pipe, &out->stage);
        error = outfile_open_scratch(&out->stage);
    }
    return error;
}

static int drain(sink *out) {
    size_t bytes = out->buffered;
    out->buffered = 0;
    return outfile_write(&out->stage, out->buffer, bytes);
}

int sink_write(sink *out, const void *data, size_t bytes) {
    if (bytes >= UNBUFFERED_BYTES || bytes > SINK_BUFFER_BYTES - out->buffered) {
        int error = drain(out);
        if (error)
            return error;
    }
    if (bytes >= UNBUFFERED_BYTES)
        return outfile_write(&out->stage, data, bytes);
    if (bytes)
        memcpy(out->buffer + out->buffered, data, bytes);
    out->buffered += bytes;
    return 0;
}

int sink_rewrite(sink *out, outfile old[2]) {
    int error = drain(out);
    move(&old[0], &out->published);
    move(&old[1], &out->stage);
    if (error)
        return error;
    if (out->pipe.fd >= 0)
        return outfile_open_scratch(&out->stage);
    error = outfile_open(&out->stage, old[1].path);
    if (old[1].direct)
        outfile_close(&old[1]); // a device gives nothing back
    return error;
}

static int write_head(const sink *out, const outfile *file) {
    return out->head_size && pwrite(file->fd, out->head, out->head_size, 0) < 0 ? errno : 0;
}

int sink_seal(sink *out) {
    int error = drain(out);
    if (error || sink_appends(out))
        return error;
    error = write_head(out, &out->stage);
    return error || out->pipe.fd >= 0 ? error : outfile_sync(&out->stage);
}

// The head changes last, so that it never counts data that is not there.
static int append(sink *out) {
    outfile *file = &out->published;
    int64_t size = file->size;
    int error = outfile_copy(file, &out->stage);
    if (!error)
        error = outfile_sync(file);
    if (!error)
        error = write_head(out, file);
    if (error && ftruncate(file->fd, size))
        return errno;
    return error;
}

static void end_epoch(sink *out) {
    outfile_close(&out->stage);
    outfile_close(&out->pipe);
    claim_drop(&out->claim);
}

int sink_commit(sink *out) {
    int error;
    if (out->pipe.fd >= 0) {
        error = outfile_copy(&out->pipe, &out->stage);
    } else if (sink_appends(out)) {
        error = append(out);
    } else {
        error = outfile_publish(&out->stage);
        if (!error && !out->stage.direct)
            move(&out->published, &out->stage);
    }
    end_epoch(out);
    return error;
}

void sink_close(sink *out) {
    end_epoch(out);
    outfile_close(&out->published);
}
