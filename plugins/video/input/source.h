// A video's bytes, from a file, a pipe or memory. FFmpeg reads through this and opens nothing.
#ifndef VIDEO_SOURCE_H
#define VIDEO_SOURCE_H

#include "video.h"

#include <libavformat/avio.h>

enum { HEAD_BYTES = 64 };

typedef struct source {
    const video_file *file;
    AVIOContext *io;
    int fd;
    int64_t size; // -1 for a pipe that has not ended
    int64_t position;
    uint8_t head[HEAD_BYTES]; // the first bytes
    int error;                // the errno of a read that failed
    int64_t went_back;        // where the reader first sought backwards since this was set to -1
    int64_t went_back_from;   // and how far it had got
    uint8_t *window;          // for a pipe: the latest bytes, so that short seeks work
    int64_t window_end;       // the position just past them
    int window_fill;
} source;

// With `rewinds`, a pipe is first copied to a temporary file. Close it whatever the result.
vp_status source_open(source *s, const video_file *file, bool rewinds, vp_error *err);

// Makes a new `io` at the first byte.
vp_status source_rewind(source *s, vp_error *err);

// Reads up to `bytes` without moving `io`. False at the end. Of a pipe, only the head and the
// latest bytes are kept.
bool source_peek(source *s, int64_t position, uint8_t *to, int bytes);

// Where `mark` first is from the byte `from` up to `to`, or else `to`. -1 if they cannot be read.
int64_t source_find(source *s, int64_t from, int64_t to, const char *mark, int mark_bytes);

// The error behind a failed read, or VP_OK if the data is to blame.
vp_status source_failure(const source *s, vp_error *err);

void source_close(source *s);

#endif
