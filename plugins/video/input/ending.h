// Where a video ends. Most of FFmpeg's readers take a file that stops short for a complete one, and
// some take a trailer, such as padding or a tag that another program appended, for a damaged frame.
#ifndef VIDEO_ENDING_H
#define VIDEO_ENDING_H

#include "input/demux.h"

// Whether the packet that has just been read, or with NULL the failure to read one, comes from a
// trailer. The file may still be cut.
bool is_trailer(const demux *d, const AVPacket *packet);

// Whether the packet that has just been read lacks its end.
bool packet_is_cut(const demux *d, const AVPacket *packet);

// Ask once the last packet has been read. False wherever the bytes leave doubt.
bool file_is_cut(const demux *d);

#endif
