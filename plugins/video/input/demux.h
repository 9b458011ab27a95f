// One video stream's packets, in decoding order, with damage that FFmpeg would pass over reported.
#ifndef VIDEO_DEMUX_H
#define VIDEO_DEMUX_H

#include "input/ogg.h"

#include <libavformat/avformat.h>

enum { SEAM_PACKETS = 3 };

// A keyframe in a container's table of samples.
typedef struct landmark {
    int sample;
    int64_t frames_before;
} landmark;

// Those that are treated specially.
enum container {
    OTHER,
    MOV,
    MATROSKA,
    MPEGTS,
    AVI,
    Y4M,
    NUT,
    FLV,
    ASF,
    OGG,
    MXF,
    IVF,
    DV,
    GIF,
    APNG,
    PICTURES, // picture files, one after the other
    PHOTO,    // one JPEG picture
};

typedef struct demux {
    source *source;
    AVFormatContext *format;
    AVClass silent_class;
    AVStream *stream;
    track track;
    enum container container;
    int64_t packets;   // read so far
    int64_t first_pos; // of the first of them
    int64_t last_pos;  // of the last that has a position
    int64_t last_end;  // the position just past that one
    int64_t gap;       // where the reader first found a long stretch with no packets; 0: nowhere
    ogg_check pages;
    int64_t first_pts;
    int64_t last_pts;
    landmark here;                  // as far as the table has been followed
    int64_t first_dts;              // of the first frame in the table that is shown
    int64_t landing;                // after a jump: the position of the packet to go on from
    AVPacket *last_change;          // the last packet that brought new parameters
    AVPacket *peeked[SEAM_PACKETS]; // read but not yet given; NULL after the last
} demux;

// Starts at the source's first byte. `stream` is the container's index, or -1 for the best.
// Close it whatever the result.
vp_status demux_open(demux *d, source *s, int stream, vp_error *err);

// Returns VP_OK, VP_END, DAMAGED or an error.
vp_status demux_read(demux *d, AVPacket *packet, vp_error *err);

// Looks past the keyframe at the byte `pos`, which it stores in `*from`, for a later one that
// safely precedes both the frame `index` and the frame at `time`. Only some containers can tell.
bool demux_find_keyframe(demux *d, int64_t pos, int64_t index, double time, landmark *from,
                         landmark *to);

// Makes a keyframe the next packet.
void demux_jump(demux *d, landmark to);

void demux_close(demux *d);

#endif
