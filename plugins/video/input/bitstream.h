// What a packet's headers tell without decoding it. Containers are often wrong about these things.
#ifndef VIDEO_BITSTREAM_H
#define VIDEO_BITSTREAM_H

#include "video.h"

typedef struct traits {
    int64_t order; // sorts the pictures from one restart to the next for display
    int width;     // 0 if the headers do not say
    int height;
    int layer;        // temporal sub-layer
    bool irregular;   // it may not be exactly one picture, or its place is unknown
    bool intra;       // refers to no other picture
    bool key;         // FFmpeg would call it a keyframe
    bool restart;     // decoding can begin here
    bool open;        // and pictures stored after it but shown before it need earlier ones
    bool headers;     // carries parameter sets that the container lacks
    bool sliced;      // an H.264 keyframe of several slices
    bool invisible;   // is decoded but never shown
    bool disposable;  // no picture of its layer or a lower one refers to it
    bool leading;     // no picture shown after the last restart refers to it
    bool states_turn; // carries a display orientation
    uint32_t turn;
} traits;

typedef struct inspector {
    enum AVCodecID codec;
    AVCodecContext *context;
    AVCodecParserContext *parser;
    int length_bytes; // before each NAL unit; 0: start codes
    int64_t anchors;  // pictures other than B so far
    int64_t since_anchor;
    bool seen_headers;
} inspector;

// May be called again when the parameters change. Zero the struct first.
vp_status inspector_open(inspector *in, const AVCodecParameters *codec, vp_error *err);

// Give it every packet, in order.
traits inspect(inspector *in, const AVPacket *packet);

void inspector_close(inspector *in);

// The x264 version that a stream's first packet names, or 0.
int x264_build_of(const AVPacket *packet);

#endif
