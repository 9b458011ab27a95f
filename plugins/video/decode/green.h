// A green context for libnvcuvid to work in.
//
// Making or destroying a decoder synchronises the current context, which waits for all of the
// host's work there and breaks any stream capture. A green context shares the memory and streams of
// the primary one, but is synchronised by itself.
#ifndef VIDEO_GREEN_H
#define VIDEO_GREEN_H

#include <stdbool.h>

// It may be current on one thread at a time.
typedef struct green_context {
    struct CUgreenCtx_st *green;
    struct CUctx_st *context;
} green_context;

// Makes one on the device of the current context. If the driver cannot, it returns false, and the
// other functions do nothing.
bool green_open(green_context *g);

// Make no vp call between these two.
void green_enter(const green_context *g);
void green_leave(const green_context *g);

void green_close(green_context *g);

#endif
