// Finds files that stop short, which most of FFmpeg's readers take for complete ones.
#ifndef VIDEO_ENDING_H
#define VIDEO_ENDING_H

#include "input/demux.h"

// Whether the packet that has just been read lacks its end.
bool packet_is_cut(const demux *d, const AVPacket *packet);

// Ask once the last packet has been read. False wherever the bytes leave doubt.
bool file_is_cut(const demux *d);

#endif
