#include "input/ending.h"

#include <libavutil/avstring.h>
#include <libavutil/intfloat.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/opt.h>

enum { OGG_HEADER = 27, MOST_HEADER = OGG_HEADER + 255 };

// The size of the unit that starts with `head`, or 0 if it is unknown or no unit starts there.
// Past the end of the file, `head` holds zeros.
typedef uint64_t measure(const uint8_t *head);

static uint64_t mp4_box(const uint8_t *head) {
    char type[5] = "";
    memcpy(type, head + 4, 4);
    // Phones append data of their own, which need not be boxes.
    if (!av_match_name(type, "ftyp,styp,moov,moof,mdat,sidx,emsg,prft,free,wide,uuid"))
        return 0;
    return AV_RB32(head) == 1 ? AV_RB64(head + 8) : AV_RB32(head);
}

// Past a gigabyte, an AVI file is several of these.
static uint64_t riff_chunk(const uint8_t *head) {
    uint32_t size = AV_RL32(head + 4);
    return memcmp(head, "RIFF", 4) == 0 && size != UINT32_MAX ? 8 + (uint64_t)size : 0;
}

static uint64_t asf_object(const uint8_t *head) {
    bool is_header_or_data = AV_RL32(head) == 0x75B22630 || AV_RL32(head) == 0x75B22636;
    return is_header_or_data ? AV_RL64(head + 16) : 0;
}

static uint64_t flv_tag(const uint8_t *head) {
    enum { AUDIO = 8, VIDEO = 9, SCRIPT = 18, HEADER = 11, FOOTER = 4 };
    bool is_tag = head[0] == AUDIO || head[0] == VIDEO || head[0] == SCRIPT;
    return is_tag ? HEADER + AV_RB24(head + 1) + FOOTER : 0;
}

static uint64_t ogg_page(const uint8_t *head) {
    if (memcmp(head, "OggS", 4) != 0)
        return 0;
    int segments = head[OGG_HEADER - 1];
    uint64_t size = OGG_HEADER + segments;
    for (int i = 0; i < segments; i++)
        size += head[OGG_HEADER + i];
    return size;
}

static uint64_t mxf_triplet(const uint8_t *head) {
    enum { KEY = 16, LONG_FORM = 0x80 };
    int digits = head[KEY] & LONG_FORM ? head[KEY] - LONG_FORM : 0;
    if (AV_RB32(head) != 0x060E2B34 || digits > 8)
        return 0;
    uint64_t length = head[KEY] & LONG_FORM ? 0 : head[KEY];
    for (int i = 1; i <= digits; i++)
        length = length << 8 | head[KEY + i];
    return KEY + 1 + digits + length;
}

// By how many bytes the last of the units from `position` on runs past the end of the file.
static uint64_t overhang(source *s, int64_t position, measure *size_of) {
    while (position < s->size && !file_unwanted(s->file)) {
        uint8_t head[MOST_HEADER] = {0};
        uint64_t size = source_peek(s, position, head, sizeof head) ? size_of(head) : 0;
        uint64_t left = s->size - position;
        if (!size || size > left)
            return size ? size - left : 0;
        position += (int64_t)size;
    }
    return 0;
}

// Whether the file goes from `position` to its end without these eight bytes.
static bool lacks_mark(source *s, int64_t position, const char *mark) {
    enum { MARK_BYTES = 8, STEP = 4096 };
    for (; position < s->size; position += STEP) {
        uint8_t part[STEP + MARK_BYTES] = {0};
        if (file_unwanted(s->file) || !source_peek(s, position, part, sizeof part) ||
            memmem(part, sizeof part, mark, MARK_BYTES))
            return false;
    }
    return true;
}

// A segment index lists the sizes of the fragments that follow it.
static bool lacks_indexed_fragments(source *s, int64_t box, uint32_t box_bytes) {
    enum { ENTRY_BYTES = 12 };
    uint8_t head[40] = {0};
    source_peek(s, box, head, sizeof head);
    bool is_wide = head[8] == 1;
    int head_bytes = is_wide ? 40 : 32;
    uint64_t listed = is_wide ? AV_RB64(head + 28) : AV_RB32(head + 24); // the gap before them
    for (int i = 0; i < AV_RB16(head + head_bytes - 2); i++) {
        uint8_t size[4] = {0};
        source_peek(s, box + head_bytes + (int64_t)i * ENTRY_BYTES, size, sizeof size);
        listed += AV_RB32(size) & INT32_MAX;
    }
    return box + box_bytes + listed > (uint64_t)s->size;
}

static bool mp4_is_cut(const demux *d) {
    source *s = d->source;
    int count = avformat_index_get_entries_count(d->stream);
    const AVIndexEntry *last = avformat_index_get_entry(d->stream, count - 1);
    if ((last && last->pos + last->size > s->size) || overhang(s, 0, mp4_box))
        return true;
    // An index of the whole file comes before the first sample.
    uint8_t head[16] = {0};
    for (int64_t box = 0; box < d->first_pos && source_peek(s, box, head, sizeof head) &&
                          mp4_box(head) && !file_unwanted(s->file);
         box += (int64_t)mp4_box(head))
        if (memcmp(head + 4, "sidx", 4) == 0)
            return lacks_indexed_fragments(s, box, AV_RB32(head));
    return false;
}

static bool transport_stream_is_cut(const demux *d) {
    int64_t size = d->source->size;
    int64_t unit = 0;
    av_opt_get_int(d->format->priv_data, "ts_packetsize", 0, &unit);
    return unit > 0 && size % unit && (size - d->first_pos) % unit;
}

// Programs that add metadata can be a little off in the size that they state.
static bool flv_is_short(source *s) {
    static const char name[] = "\0\10filesize"; // its closing zero is the type, a number
    uint8_t start[2048] = {0};
    source_peek(s, 0, start, sizeof start - sizeof(double));
    const uint8_t *found = memmem(start, sizeof start - sizeof(double), name, sizeof name);
    return found && (double)s->size < 0.99 * av_int2double(AV_RB64(found + sizeof name));
}

// The first triplet says where the last part of the file is, if that was known.
static bool lacks_mxf_footer(const source *s) {
    enum { KEY = 16, FOOTER_FIELD = 24 };
    int digits = s->head[KEY] > 0x80 ? s->head[KEY] - 0x80 : 0;
    return mxf_triplet(s->head) &&
           AV_RB64(s->head + KEY + 1 + digits + FOOTER_FIELD) >= (uint64_t)s->size;
}

// The header's length counts frames or ticks, as its writer saw fit. Nothing says how long the last
// frame lasts, so it may have a second.
static bool ivf_is_short(const demux *d) {
    uint32_t length = AV_RL32(d->source->head + 24);
    double ticks_left = length - ((double)d->last_pts - (double)d->first_pts);
    bool counts_ticks = ticks_left >= 0 && ticks_left * av_q2d(d->stream->time_base) <= 1;
    return length != UINT32_MAX && length > d->packets && !counts_ticks;
}

static bool lacks_gif_trailer(source *s, int64_t position) {
    uint8_t byte;
    return source_peek(s, position, &byte, 1) && byte != 0x3B;
}

bool file_is_cut(const demux *d) {
    source *s = d->source;
    switch (d->container) {
    case MOV:
        return mp4_is_cut(d);
    case MPEGTS:
        return transport_stream_is_cut(d);
    case AVI: // some writers count a chunk's header in its size
        return overhang(s, 0, riff_chunk) > 8;
    case Y4M:
        return d->last_end != s->size;
    case NUT: // only a stream for a pipe is written without an index
        return !s->from_pipe && lacks_mark(s, d->last_end, "NX\xdd\x67\x2f\x23\xe6\x4e");
    case FLV:
        return overhang(s, d->last_pos, flv_tag) || flv_is_short(s);
    case ASF:
        return overhang(s, 0, asf_object);
    case OGG:
        return overhang(s, d->last_pos, ogg_page);
    case MXF:
        return overhang(s, d->last_pos, mxf_triplet) || lacks_mxf_footer(s);
    case IVF:
        return ivf_is_short(d);
    case GIF: // a whole one may lack its trailer, or go on after it
        return lacks_gif_trailer(s, d->last_end) && lacks_gif_trailer(s, s->size - 1);
    case APNG:
        return lacks_mark(s, d->last_pos, "\0\0\0\0IEND");
    default:
        return false;
    }
}

// The decoder would make up the last blocks. A preview inside the headers has an end of its own.
static bool lacks_jpeg_end(const AVPacket *packet) {
    enum { SCAN = 0xda };
    const uint8_t *data = packet->data;
    int64_t at = 2;
    while (at + 4 <= packet->size && data[at] == 0xff && data[at + 1] != SCAN)
        at += data[at + 1] == 0xff ? 1 : 2 + AV_RB16(data + at + 2);
    return at >= packet->size || !memmem(data + at, packet->size - at, "\xff\xd9", 2);
}

// The decoder would take a picture that is a little short for one whose rows are not padded.
static bool lacks_bmp_end(const AVPacket *packet) {
    enum { HEADER = 34 };
    const uint8_t *data = packet->data;
    if (packet->size < HEADER || AV_RL32(data + 2) <= (uint32_t)packet->size)
        return false;
    double row_bytes = 4 * ceil((double)AV_RL32(data + 18) * AV_RL16(data + 28) / 32);
    double rows = fabs((double)(int32_t)AV_RL32(data + 22));
    bool is_compressed = AV_RL32(data + 30) == 1 || AV_RL32(data + 30) == 2;
    return is_compressed || AV_RL32(data + 10) + rows * row_bytes > packet->size;
}

static int gif_palette_bytes(uint8_t flags) { return flags & 0x80 ? 6 << (flags & 7) : 0; }

// A frame is some extensions and an image, each a head and then blocks, of which the last is empty.
static bool lacks_gif_end(const AVPacket *packet) {
    enum { EXTENSION = 0x21, IMAGE = 0x2c, FILE_HEAD = 13, EXTENSION_HEAD = 2, IMAGE_HEAD = 11 };
    const uint8_t *data = packet->data; // padded, so that a head can be read past its end
    int64_t at = memcmp(data, "GIF8", 4) == 0 ? FILE_HEAD + gif_palette_bytes(data[10]) : 0;
    while (at < packet->size && (data[at] == EXTENSION || data[at] == IMAGE)) {
        at += data[at] == IMAGE ? IMAGE_HEAD + gif_palette_bytes(data[at + 9]) : EXTENSION_HEAD;
        while (at < packet->size && data[at])
            at += 1 + data[at];
        at++;
    }
    return at > packet->size;
}

bool packet_is_cut(const demux *d, const AVPacket *packet) {
    const source *s = d->source;
    enum AVCodecID codec = d->stream->codecpar->codec_id;
    switch (d->container) {
    case NUT: // its reader shortens the packet
        return s->io->eof_reached && packet->pos + packet->size == s->size;
    case DV: // and this one fills it up from the frame before
        return s->size >= 0 && packet->pos + packet->size > s->size;
    case GIF:
        return lacks_gif_end(packet);
    case PHOTO:
    case PICTURES:
        return (codec == AV_CODEC_ID_MJPEG && lacks_jpeg_end(packet)) ||
               (codec == AV_CODEC_ID_BMP && lacks_bmp_end(packet));
    default:
        return false;
    }
}
