// One output file, from its first byte to its final name, and through later epochs.
//
// An epoch is staged out of sight, sealed, and then committed. The first commit names the file;
// later ones append to it, since copying it each time would take quadratic time.
// Functions return 0 or an errno.
#ifndef VP_IO_SINK_H
#define VP_IO_SINK_H

#include "claims.h"
#include "outfile.h"

enum { SINK_BUFFER_BYTES = 256 << 10, SINK_MAX_HEAD = 256 };

typedef struct sink {
    outfile stage;     // this epoch's bytes
    outfile published; // those of earlier epochs, if they lie under the final name
    outfile pipe;      // the destination, if it cannot be rewritten and so waits for the stage
    claim claim;
    // Bytes for the very start of the file, which a format may set before sealing.
    char head[SINK_MAX_HEAD];
    size_t head_size;
    size_t buffered;
    char buffer[SINK_BUFFER_BYTES];
} sink;

// `cancelled` is as in outfile.
void sink_init(sink *out, bool (*cancelled)(void *user), void *user);

// Starts an epoch. If it `revises` what it has written, a pipe gets nothing until the commit.
// Gives EALREADY if another writer has the path.
int sink_open(sink *out, const char *path, bool revises);

static inline bool sink_is_open(const sink *out) { return out->stage.fd >= 0; }

// Whether the epoch will be added to an earlier one. Not so if that file was moved or changed.
static inline bool sink_appends(const sink *out) { return out->published.fd >= 0; }

int sink_write(sink *out, const void *data, size_t bytes);

// Sets the file's content aside, earlier epochs in `old[0]` and this one in `old[1]`, and starts
// it again. The caller closes both, whatever the result.
int sink_rewrite(sink *out, outfile old[2]);

// Does all that is likely to fail, so that several files are committed together or not at all.
int sink_seal(sink *out);

int sink_commit(sink *out);

// Discards what is not committed. The next epoch starts a new file.
void sink_close(sink *out);

#endif
