#include "input/source.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { IO_BYTES = 32 << 10, WINDOW_BYTES = 1 << 20, POLL_MS = 50 };

// As read(), but gives up once the file is no longer wanted.
static ssize_t read_pipe(const source *s, uint8_t *to, size_t bytes) {
    struct pollfd readable = {.fd = s->fd, .events = POLLIN};
    while (!file_unwanted(s->file)) {
        if (poll(&readable, 1, POLL_MS) <= 0)
            continue;
        ssize_t got = read(s->fd, to, bytes);
        if (got >= 0 || (errno != EINTR && errno != EAGAIN))
            return got;
    }
    errno = ECANCELED;
    return -1;
}

static ssize_t extend_window(source *s) {
    if (s->window_fill == WINDOW_BYTES) {
        s->window_fill = WINDOW_BYTES / 8;
        memcpy(s->window, s->window + WINDOW_BYTES - s->window_fill, s->window_fill);
    }
    ssize_t got = read_pipe(s, s->window + s->window_fill, WINDOW_BYTES - s->window_fill);
    if (got == 0)
        s->size = s->window_end;
    if (got > 0) {
        s->window_fill += (int)got;
        s->window_end += got;
    }
    return got;
}

static ssize_t read_at(source *s, uint8_t *to, int64_t bytes, int64_t position) {
    if (s->fd >= 0 && !s->window)
        return pread(s->fd, to, bytes, position);

    while (s->window && s->size < 0 && s->window_end <= position)
        if (extend_window(s) < 0)
            return -1;
    int64_t left = (s->window ? s->window_end : s->size) - position;
    if (left <= 0)
        return 0;
    const uint8_t *end = s->window ? s->window + s->window_fill : s->file->bytes + s->size;
    bytes = FFMIN(bytes, left);
    memcpy(to, end - left, bytes);
    return bytes;
}

bool source_peek(source *s, int64_t position, uint8_t *to, int bytes) {
    // A pipe that has not ended may still give the rest.
    while (s->window && s->size < 0 && s->window_end - bytes < position && extend_window(s) >= 0) {
    }
    if (position >= s->window_end - s->window_fill)
        return read_at(s, to, bytes, position) > 0;
    if (position < 0 || position >= HEAD_BYTES)
        return false;
    memcpy(to, s->head + position, FFMIN(bytes, HEAD_BYTES - position));
    return true;
}

int64_t source_find(source *s, int64_t from, int64_t to, const char *mark, int mark_bytes) {
    uint8_t part[4096];
    for (; to - from >= mark_bytes; from += (int)sizeof part - mark_bytes + 1) {
        int bytes = (int)FFMIN((int)sizeof part, to - from);
        memset(part, 0, bytes);
        if (file_unwanted(s->file) || !source_peek(s, from, part, bytes))
            return s->size >= 0 && from >= s->size ? to : -1;
        const uint8_t *found = memmem(part, bytes, mark, mark_bytes);
        if (found)
            return from + (found - part);
    }
    return to;
}

static int on_read(void *opaque, uint8_t *to, int bytes) {
    source *s = opaque;
    if (file_unwanted(s->file))
        return AVERROR_EXIT;
    ssize_t got = read_at(s, to, bytes, s->position);
    if (got < 0) {
        s->error = errno;
        return AVERROR(errno);
    }
    s->position += got;
    return got ? (int)got : AVERROR_EOF;
}

static int64_t on_seek(void *opaque, int64_t offset, int whence) {
    source *s = opaque;
    if (whence & AVSEEK_SIZE)
        return s->window ? AVERROR(ENOSYS) : s->size;
    if ((whence & ~AVSEEK_FORCE) != SEEK_SET || offset < s->window_end - s->window_fill)
        return AVERROR(ESPIPE);
    if (s->went_back < 0 && offset <= avio_tell(s->io)) {
        s->went_back = offset;
        s->went_back_from = avio_tell(s->io);
    }
    return s->position = offset;
}

static vp_status cannot(const char *what, vp_error *err) {
    if (errno == ECANCELED)
        return no_longer_wanted(err);
    return set_error(err, VP_ERR_IO, "cannot be %s: %s", what, strerror(errno));
}

// A file that has no name, or NULL.
static FILE *temporary_file(void) {
    const char *folder = getenv("TMPDIR");
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/vp-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    unlink(name);
    FILE *file = fdopen(fd, "w+");
    if (!file)
        close(fd);
    return file;
}

// Turns a pipe into a file.
static vp_status spool(source *s, vp_error *err) {
    FILE *copy = temporary_file();
    bool copying = copy != NULL;
    while (copying) {
        copying = fwrite(s->window, 1, s->window_fill, copy) == (size_t)s->window_fill;
        s->window_fill = 0;
        if (s->size >= 0)
            break;
        copying = copying && extend_window(s) >= 0;
    }
    int fd = copying && fflush(copy) == 0 ? fcntl(fileno(copy), F_DUPFD_CLOEXEC, 0) : -1;
    vp_status status = fd < 0 ? cannot("copied to a file in TMPDIR", err) : VP_OK;
    if (copy)
        fclose(copy);
    close(s->fd);
    s->fd = fd;
    s->window_end = 0;
    av_freep(&s->window);
    return status;
}

// MP4 usually has its index at the end, and FFmpeg reads neither TIFF nor APNG as they come.
static bool needs_seeking(const uint8_t *head, int size) {
    if (size < HEAD_BYTES)
        return false;
    bool mp4 = memcmp(head + 4, "ftyp", 4) == 0;
    bool tiff = memcmp(head, "II*\0", 4) == 0 || memcmp(head, "MM\0*", 4) == 0;
    bool apng = memcmp(head, "\x89PNG", 4) == 0 && memmem(head, size, "\0\0\0\10acTL", 8);
    return mp4 || tiff || apng;
}

static vp_status open_pipe(source *s, bool rewinds, vp_error *err) {
    s->size = -1;
    if (!(s->window = av_malloc(WINDOW_BYTES)))
        return out_of_memory(err);
    while (s->size < 0 && s->window_fill < HEAD_BYTES)
        if (extend_window(s) < 0)
            return cannot("read", err);
    return rewinds || needs_seeking(s->window, s->window_fill) ? spool(s, err) : VP_OK;
}

static vp_status open_path(source *s, const char *path, bool rewinds, vp_error *err) {
    bool standard_input = strcmp(path, "-") == 0;
    s->fd = standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                           : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat about;
    if (s->fd < 0 || fstat(s->fd, &about) != 0)
        return cannot("opened", err);
    s->size = about.st_size;
    return S_ISREG(about.st_mode) ? VP_OK : open_pipe(s, rewinds, err);
}

vp_status source_open(source *s, const video_file *file, bool rewinds, vp_error *err) {
    *s = (source){.file = file, .fd = -1, .size = file->size};
    if (file->path)
        VP_TRY(open_path(s, file->path, rewinds, err));
    if (read_at(s, s->head, sizeof s->head, 0) < 0)
        return cannot("read", err);
    return s->size == 0 ? set_error(err, VP_ERR_INPUT, "is empty") : VP_OK;
}

static void free_io(source *s) {
    if (s->io)
        av_freep(&s->io->buffer);
    avio_context_free(&s->io);
}

vp_status source_rewind(source *s, vp_error *err) {
    free_io(s);
    s->position = 0;
    uint8_t *buffer = av_malloc(IO_BYTES);
    if (buffer)
        s->io = avio_alloc_context(buffer, IO_BYTES, 0, s, on_read, NULL, on_seek);
    if (!s->io) {
        av_free(buffer);
        return out_of_memory(err);
    }
    s->io->seekable = s->window ? 0 : AVIO_SEEKABLE_NORMAL;
    return VP_OK;
}

vp_status source_failure(const source *s, vp_error *err) {
    if (file_unwanted(s->file))
        return no_longer_wanted(err);
    errno = s->error;
    return s->error ? cannot("read", err) : VP_OK;
}

void source_close(source *s) {
    free_io(s);
    av_freep(&s->window);
    if (s->fd >= 0)
        close(s->fd);
}
