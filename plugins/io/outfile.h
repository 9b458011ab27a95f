// A file that gets its name only when it is complete. Needs only libc; the vp command uses it too.
//
// Until then the data has no name at all where the file system offers O_TMPFILE, so that even
// kill -9 leaves nothing behind; elsewhere it has a hidden one. Functions return 0 or an errno.
#ifndef VP_IO_OUTFILE_H
#define VP_IO_OUTFILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct outfile {
    int fd;
    bool direct;           // a pipe, a device or an inherited descriptor: written as it comes
    int64_t size;          // bytes written so far
    char path[PATH_MAX];   // where the file will be, with links followed
    char hidden[PATH_MAX]; // its name meanwhile, or ""
    // Optional, and set before opening: ends a wait for a pipe's reader with ECANCELED.
    bool (*cancelled)(void *user);
    void *user;
} outfile;

// Starts a file for `path`, where "-" is standard output. Close it whatever the result.
int outfile_open(outfile *file, const char *path);

// Starts a nameless file in TMPDIR.
int outfile_open_scratch(outfile *file);

int outfile_write(outfile *file, const void *data, size_t bytes);

// Appends all of `from`.
int outfile_copy(outfile *file, const outfile *from);

// Waits until the data is on the disk, which is where a full or failing one may first show.
int outfile_sync(outfile *file);

// Gives a synced file its name, replacing any earlier file in one step. It stays open.
int outfile_publish(outfile *file);

// Discards the file, unless it was published.
void outfile_close(outfile *file);

#endif
