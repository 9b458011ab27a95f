// Finds files that stop inside one of their container's units, which FFmpeg takes for the end.
#ifndef VIDEO_FRAMING_H
#define VIDEO_FRAMING_H

#include "input/source.h"

// `container` is FFmpeg's name. `last_pos` and `last_end` are where the last packet that has a
// position starts and ends. False wherever the bytes leave doubt.
bool framing_is_cut(source *s, const char *container, int64_t last_pos, int64_t last_end);

#endif
