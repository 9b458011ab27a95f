#include "input/bitstream.h"

#include "decode/turn.h"

#include <libavutil/intreadwrite.h>

// A position in a packet that is a series of units, each behind a length or a start code.
typedef struct units {
    const uint8_t *at;
    const uint8_t *end;
    int length_bytes;
} units;

// The next unit that has at least `bytes` bytes before the packet ends, or NULL.
static const uint8_t *next_unit(units *u, int bytes) {
    const uint8_t *unit;
    if (u->length_bytes) {
        if (u->end - u->at < u->length_bytes)
            return NULL;
        int64_t length = 0;
        for (int i = 0; i < u->length_bytes; i++)
            length = length << 8 | *u->at++;
        unit = u->at;
        u->at += FFMIN(length, u->end - u->at);
    } else {
        const uint8_t *code = memmem(u->at, u->end - u->at, "\0\0\1", 3);
        if (!code)
            return NULL;
        unit = u->at = code + 3;
    }
    return u->end - unit >= bytes ? unit : NULL;
}

// The end of the unit that next_unit has just given, or NULL if that is the last behind a start
// code.
static const uint8_t *end_of(const uint8_t *unit, units u) {
    return u.length_bytes ? u.at : memmem(unit, u.end - unit, "\0\0\1", 3);
}

// Whether a parameter set differs from those that every decoder is opened with.
static bool is_news(const inspector *in, const uint8_t *unit, units u) {
    const uint8_t *end = end_of(unit, u);
    while (end && end > unit && end[-1] == 0)
        end--;
    const AVCodecContext *known = in->context;
    return !end || !known->extradata ||
           !memmem(known->extradata, known->extradata_size, unit, end - unit);
}

// FFmpeg's parsers for H.264 and HEVC work out the picture order count.
static void parse(inspector *in, const AVPacket *packet, traits *t) {
    AVCodecParserContext *parser = in->parser;
    uint8_t *unused;
    int unused_size;
    parser->output_picture_number = INT_MIN;
    av_parser_parse2(parser, in->context, &unused, &unused_size, packet->data, packet->size,
                     AV_NOPTS_VALUE, AV_NOPTS_VALUE, 0);
    t->order = parser->output_picture_number;
    t->irregular = t->order == INT_MIN;
    t->intra = !t->irregular && parser->pict_type == AV_PICTURE_TYPE_I;
    t->key = t->intra && parser->key_frame == 1;
    t->width = parser->width;
    t->height = parser->height;
}

// The bytes of a unit, less the 3 that follows two zeros so that they make no start code.
typedef struct payload {
    const uint8_t *at;
    const uint8_t *end;
    int zeros;
} payload;

// 0 past the end.
static int next_byte(payload *p) {
    if (p->zeros >= 2 && p->at < p->end && *p->at == 3) {
        p->at++;
        p->zeros = 0;
    }
    int byte = p->at < p->end ? *p->at++ : 0;
    p->zeros = byte ? 0 : p->zeros + 1;
    return byte;
}

static int64_t next_sei_number(payload *p) {
    int64_t number = 0;
    for (int byte = 255; byte == 255; number += byte)
        byte = next_byte(p);
    return number;
}

// Bits that cancel, mirror x and mirror y, and then 16 for an anticlockwise turn after mirroring.
static uint32_t turn_from_sei(uint32_t bits) {
    static const uint32_t quarters[] = {0, TURN_TRANSPOSE | TURN_FLIP_X, TURN_FLIP_X | TURN_FLIP_Y,
                                        TURN_TRANSPOSE | TURN_FLIP_Y};
    uint32_t angle = bits >> 5 & 0xffff;
    uint32_t flips = (bits >> 22 & 1 ? TURN_FLIP_X : 0) | (bits >> 21 & 1 ? TURN_FLIP_Y : 0);
    return bits >> 23 ? 0 : flips ^ quarters[(angle + 0x2000) / 0x4000 % 4];
}

// A unit of supplemental information is a series of messages, each a type, a size and its data.
static void read_sei(payload p, traits *t) {
    enum { DISPLAY_ORIENTATION = 47, SHORTEST = 3 };
    while (p.end - p.at >= SHORTEST) {
        int64_t type = next_sei_number(&p);
        int64_t size = next_sei_number(&p);
        uint32_t bits = 0;
        for (int64_t i = 0; i < size && p.at < p.end; i++) {
            uint32_t byte = next_byte(&p);
            bits |= i < 3 ? byte << (16 - 8 * i) : 0;
        }
        if (type == DISPLAY_ORIENTATION) {
            t->states_turn = true;
            t->turn = turn_from_sei(bits);
        }
    }
}

// It belongs before the slices, but some programs put it after those of a keyframe.
static void find_orientation(const inspector *in, units u, traits *t) {
    enum { H264_LAST_SLICE = 5, H264_SEI = 6, HEVC_LAST_SLICE = 31, HEVC_SEI = 39 };
    bool is_h264 = in->codec == AV_CODEC_ID_H264;
    int header_bytes = is_h264 ? 1 : 2;
    for (const uint8_t *nal; (nal = next_unit(&u, header_bytes));) {
        int type = is_h264 ? nal[0] & 31 : nal[0] >> 1 & 63;
        if (type <= (is_h264 ? H264_LAST_SLICE : HEVC_LAST_SLICE) && !t->key)
            return;
        if (type == (is_h264 ? H264_SEI : HEVC_SEI)) {
            const uint8_t *end = end_of(nal, u);
            read_sei((payload){nal + header_bytes, end ? end : u.end}, t);
        }
    }
}

static void inspect_h264(inspector *in, const AVPacket *packet, units u, traits *t) {
    enum { SLICE = 1, IDR = 5, SPS = 7, PPS = 8 };
    parse(in, packet, t);
    find_orientation(in, u, t);
    t->irregular |= in->parser->picture_structure != AV_PICTURE_STRUCTURE_FRAME;
    bool sequence_header = false;
    for (const uint8_t *nal; (nal = next_unit(&u, 1));) {
        int type = nal[0] & 31;
        sequence_header |= type == SPS;
        t->headers |= (type == SPS || type == PPS) && is_news(in, nal, u);
        if (type >= SLICE && type <= IDR) {
            t->disposable = !(nal[0] & 0x60);
            t->open = type != IDR;
            t->sliced = t->key && (nal = next_unit(&u, 1)) && (nal[0] & 31) == type;
            break;
        }
    }
    t->restart = t->key && (sequence_header || !in->seen_headers);
}

static void inspect_hevc(inspector *in, const AVPacket *packet, units u, traits *t) {
    enum { RADL_N = 6, RASL_N = 8, RASL_R = 9, LAST_NON_REF = 14, BLA = 16, CRA = 21 };
    enum { VPS = 32, SPS = 33, PPS = 34 };
    parse(in, packet, t);
    find_orientation(in, u, t);
    bool sequence_header = false;
    for (const uint8_t *nal; (nal = next_unit(&u, 2));) {
        int type = nal[0] >> 1 & 63;
        sequence_header |= type == SPS;
        t->headers |= type >= VPS && type <= PPS && is_news(in, nal, u);
        if (type < VPS) {
            t->layer = (nal[1] & 7) - 1;
            t->disposable = type <= LAST_NON_REF && type % 2 == 0;
            t->leading = type >= RADL_N && type <= RASL_R;
            t->open = type == CRA;
            t->irregular |= type == BLA; // a splice, after which some pictures are left out
            break;
        }
    }
    t->restart = t->key && (sequence_header || !in->seen_headers);
}

// In MPEG-1, -2 and -4, B pictures are shown just before the last other picture stored.
static void place_mpeg(inspector *in, bool intra, bool b_picture, traits *t) {
    if (b_picture) {
        t->order = (in->anchors - 1) * INT32_MAX + ++in->since_anchor;
    } else {
        t->order = ++in->anchors * INT32_MAX;
        in->since_anchor = 0;
    }
    t->disposable = b_picture;
    t->key = t->intra = intra;
    t->restart = intra && (t->headers || !in->seen_headers);
}

static void inspect_mpeg2(inspector *in, units u, traits *t) {
    enum { PICTURE = 0, LAST_SLICE = 0xaf, SEQUENCE = 0xb3, EXTENSION = 0xb5, GROUP = 0xb8 };
    enum { I = 1, B = 3, CODING_EXTENSION = 8, WHOLE_FRAME = 3 };
    int type = 0;
    t->open = true;
    for (const uint8_t *unit; (unit = next_unit(&u, 5));) {
        if (unit[0] == PICTURE)
            type = unit[2] >> 3 & 7;
        else if (unit[0] <= LAST_SLICE)
            break;
        else if (unit[0] == SEQUENCE)
            t->headers = true;
        else if (unit[0] == GROUP)
            t->open = !(unit[4] & 0x40);
        else if (unit[0] == EXTENSION && unit[1] >> 4 == CODING_EXTENSION)
            t->irregular |= (unit[3] & 3) != WHOLE_FRAME;
    }
    t->irregular |= type == 0;
    place_mpeg(in, type == I, type == B, t);
}

static void inspect_mpeg4(inspector *in, units u, traits *t) {
    enum { LAYER = 0x20, PICTURE = 0xb6, I = 0, B = 2, PLACEHOLDER_BYTES = 8 };
    int type = -1;
    int pictures = 0;
    t->open = true;
    for (const uint8_t *unit; (unit = next_unit(&u, 2));) {
        t->headers |= (unit[0] & 0xf0) == LAYER;
        if (unit[0] == PICTURE) {
            type = unit[1] >> 6;
            pictures++;
            t->irregular |= u.end - unit <= PLACEHOLDER_BYTES;
        }
    }
    t->irregular |= pictures != 1; // DivX packs two pictures together, then sends a placeholder
    place_mpeg(in, type == I, type == B, t);
}

static void inspect_vp9(const AVPacket *packet, traits *t) {
    int first = packet->data[0];
    bool profile_3 = (first & 0x30) == 0x30;
    int bits = profile_3 ? first << 1 : first;
    bool shows_earlier = bits & 8;
    bool superframe = (packet->data[packet->size - 1] & 0xe0) == 0xc0;
    t->key = !shows_earlier && !(bits & 4);
    t->invisible = !shows_earlier && !(bits & 2) && !superframe;
}

static void inspect_png(const AVPacket *packet, traits *t) {
    t->key = true;
    if (packet->size >= 24 && memcmp(packet->data + 12, "IHDR", 4) == 0) {
        t->width = (int)FFMIN(AV_RB32(packet->data + 16), INT_MAX);
        t->height = (int)FFMIN(AV_RB32(packet->data + 20), INT_MAX);
    }
}

static void inspect_jpeg(const AVPacket *packet, traits *t) {
    enum { BASELINE = 0xc0, LOSSLESS = 0xc3 };
    t->key = true;
    for (int64_t at = 2; at + 9 <= packet->size && packet->data[at] == 0xff;) {
        const uint8_t *segment = packet->data + at;
        if (segment[1] >= BASELINE && segment[1] <= LOSSLESS) {
            t->height = AV_RB16(segment + 5);
            t->width = AV_RB16(segment + 7);
            return;
        }
        at += 2 + AV_RB16(segment + 2);
    }
}

// Codecs that show their packets one for one and in order.
static void inspect_in_order(inspector *in, const AVPacket *packet, traits *t) {
    t->order = in->anchors++;
    t->key = packet->flags & AV_PKT_FLAG_KEY;
    switch (in->codec) {
    case AV_CODEC_ID_VP8:
        t->key = !(packet->data[0] & 1);
        t->invisible = !(packet->data[0] & 0x10);
        break;
    case AV_CODEC_ID_VP9:
        inspect_vp9(packet, t);
        break;
    case AV_CODEC_ID_AV1:
        break;
    case AV_CODEC_ID_PNG:
        inspect_png(packet, t);
        break;
    case AV_CODEC_ID_MJPEG:
        inspect_jpeg(packet, t);
        break;
    case AV_CODEC_ID_RAWVIDEO:
    case AV_CODEC_ID_BMP:
    case AV_CODEC_ID_TIFF:
    case AV_CODEC_ID_WEBP:
    case AV_CODEC_ID_PRORES:
    case AV_CODEC_ID_DNXHD:
    case AV_CODEC_ID_JPEG2000:
        t->key = true;
        t->irregular = av_packet_get_side_data(packet, AV_PKT_DATA_PALETTE, NULL);
        break;
    default:
        t->key = t->irregular = true; // only its decoder can tell
    }
    t->intra = t->key;
    t->restart = t->key && !t->invisible;
}

traits inspect(inspector *in, const AVPacket *packet) {
    traits t = {0};
    units u = {packet->data, packet->data + packet->size, in->length_bytes};
    if (in->codec == AV_CODEC_ID_H264 && in->parser)
        inspect_h264(in, packet, u, &t);
    else if (in->codec == AV_CODEC_ID_HEVC && in->parser)
        inspect_hevc(in, packet, u, &t);
    else if (in->codec == AV_CODEC_ID_MPEG1VIDEO || in->codec == AV_CODEC_ID_MPEG2VIDEO)
        inspect_mpeg2(in, u, &t);
    else if (in->codec == AV_CODEC_ID_MPEG4)
        inspect_mpeg4(in, u, &t);
    else
        inspect_in_order(in, packet, &t);
    in->seen_headers |= t.headers;
    return t;
}

vp_status inspector_open(inspector *in, const AVCodecParameters *codec, vp_error *err) {
    inspector_close(in);
    in->codec = codec->codec_id;
    in->length_bytes = 0;
    if (in->codec != AV_CODEC_ID_H264 && in->codec != AV_CODEC_ID_HEVC)
        return VP_OK;

    int length_at = in->codec == AV_CODEC_ID_H264 ? 4 : 21;
    const uint8_t *extra = codec->extradata;
    if (codec->extradata_size > length_at && (extra[0] || extra[1] || extra[2] > 1))
        in->length_bytes = 1 + (extra[length_at] & 3);
    in->context = avcodec_alloc_context3(NULL);
    if (!in->context || avcodec_parameters_to_context(in->context, codec) < 0)
        return out_of_memory(err);
    in->context->log_level_offset = SILENT;
    if ((in->parser = av_parser_init(in->codec)))
        in->parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    return VP_OK;
}

void inspector_close(inspector *in) {
    av_parser_close(in->parser);
    in->parser = NULL;
    avcodec_free_context(&in->context);
}

int x264_build_of(const AVPacket *packet) {
    static const char mark[] = "x264 - core ";
    const char *found = memmem(packet->data, FFMIN(packet->size, 4096), mark, sizeof mark - 1);
    // A packet is followed by zeros, which end the number.
    return found ? (int)av_clip64(strtol(found + sizeof mark - 1, NULL, 10), 0, 9999) : 0;
}
