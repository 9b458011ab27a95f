// One output file, from its first byte to its final name, and through later epochs.
//
// An epoch is staged out of sight, sealed, and then committed. The first commit names the file;
// later ones append to it, since copying it each time would take quadratic time.
#ifndef VP_IO_SINK_H
#define VP_IO_SINK_H

#include <limits.h>
#include <stdbool.h>
#include <vp_abi/plugin.h>

enum { SINK_BUFFER_BYTES = 256 << 10, SINK_MAX_HEAD = 256 };

// Start from zeros, and set `files` and `name`.
typedef struct sink {
    const vp_ext_files *files;
    const char *name; // for messages
    char path[PATH_MAX];
    vp_file *stage;     // this epoch's bytes
    vp_file *published; // those of earlier epochs, if they lie under the final name
    int64_t published_bytes;
    // Bytes for the very start of the file, which a format may set before sealing.
    char head[SINK_MAX_HEAD];
    size_t head_size;
    size_t buffered;
    char buffer[SINK_BUFFER_BYTES];
} sink;

// Starts an epoch at `path`. If it `revises` what it has written, a pipe gets nothing until the
// commit.
vp_status sink_open(vp_call *call, sink *out, const char *path, bool revises);

static inline bool sink_is_open(const sink *out) { return out->stage; }

// Whether the file lies under its name, so that an epoch would be added to it. Not so for a pipe,
// or if the file was moved or changed.
static inline bool sink_appends(const sink *out) { return out->published; }

vp_status sink_write(vp_call *call, sink *out, const void *data, size_t bytes);

// Passes all that the file holds, earlier epochs included, through `filter`. What that writes to
// the sink becomes the file's content.
typedef vp_status sink_filter(vp_call *call, void *user, const char *data, size_t bytes);
vp_status sink_rewrite(vp_call *call, sink *out, sink_filter *filter, void *user);

// Ends the epoch's writing.
vp_status sink_seal(vp_call *call, sink *out);

// Finds out now if the disk is full, so that several files are committed together or not at all.
vp_status sink_sync(vp_call *call, const sink *out);

vp_status sink_commit(vp_call *call, sink *out);

// Discards what is not committed. The next epoch starts a new file.
void sink_close(sink *out);

#endif
