#include "input/ending.h"

#include <libavutil/avstring.h>
#include <libavutil/intfloat.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/opt.h>

enum { MOST_HEADER = OGG_MOST_HEADER };

// Past the end of any file.
#define FAR (INT64_MAX / 2)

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

// The length of a Matroska number, which its first byte tells. Over 8 if it is not one.
static int ebml_digits(uint8_t first) { return first ? 8 - av_log2(first) : 9; }

// One that states no size counts as its header alone, so that the elements in it come next.
static uint64_t ebml_element(const uint8_t *head) {
    // The header, the segment, what a segment holds, and what a cluster holds.
    static const uint32_t ids[] = {0x1A45DFA3, 0x18538067, 0x114D9B74, 0x1549A966, 0x1654AE6B,
                                   0x1043A770, 0x1941A469, 0x1254C367, 0x1C53BB6B, 0x1F43B675,
                                   0xEC,       0xBF,       0xE7,       0xA7,       0xAB,
                                   0xA3,       0xA0};
    int id_bytes = head[0] & 0x80 ? 1 : 4;
    bool known = false;
    for (size_t i = 0; i < FF_ARRAY_ELEMS(ids); i++)
        known |= ids[i] == (id_bytes == 1 ? head[0] : AV_RB32(head));
    int digits = ebml_digits(head[id_bytes]);
    if (!known || digits > 8)
        return known ? id_bytes + 1 : 0;
    uint64_t unstated = (UINT64_C(1) << 7 * digits) - 1;
    uint64_t size = AV_RB64(head + id_bytes) >> (64 - 8 * digits) & unstated;
    return id_bytes + digits + (size == unstated ? 0 : size);
}

// Where the run of units from `position` on ends, which is past the file's end if the last is cut.
static int64_t end_of_units(source *s, int64_t position, measure *size_of) {
    for (uint64_t size = 1; size && position < FAR && !file_unwanted(s->file);) {
        uint8_t head[MOST_HEADER] = {0};
        size = source_peek(s, position, head, sizeof head) ? size_of(head) : 0;
        position += (int64_t)FFMIN(size, (uint64_t)FAR);
    }
    return position;
}

static bool last_unit_is_cut(source *s, int64_t position, measure *size_of) {
    return end_of_units(s, position, size_of) > s->size;
}

// Whether the file goes from `position` to its end without this mark.
static bool lacks_mark(source *s, int64_t position, const char *mark, int bytes) {
    return source_find(s, position, FAR, mark, bytes) == FAR;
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
    if ((last && last->pos + last->size > s->size) || last_unit_is_cut(s, 0, mp4_box))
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

// The reader gives up at a trailer as it does at damage, but only after the last element. A pipe
// cannot be followed from its start, so it is followed from the reader's last good element too.
static bool matroska_is_cut(source *s) {
    return s->went_back >= 0 &&
           (s->went_back_from <= end_of_units(s, 0, ebml_element) ||
            s->went_back_from <= end_of_units(s, s->went_back - 1, ebml_element));
}

static bool transport_stream_is_cut(const demux *d) {
    enum { PACKET = 188, SYNC = 0x47, SCRAMBLED = 0xc0 };
    source *s = d->source;
    int64_t unit = 0; // a packet and what some recorders put between them
    av_opt_get_int(d->format->priv_data, "ts_packetsize", 0, &unit);
    int64_t start = d->last_pos + unit - PACKET;
    if (unit < PACKET || start >= s->size)
        return false;
    int64_t last = start + (s->size - 1 - start) / unit * unit;
    uint8_t head[4] = {0};
    uint8_t before = SYNC;
    source_peek(s, last, head, sizeof head);
    source_peek(s, last - unit, &before, 1);
    return last + PACKET > s->size && before == SYNC && head[0] == SYNC && !(head[3] & SCRAMBLED);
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

// The header's length counts frames or ticks, as its writer saw fit. Unless each frame is one tick,
// nothing says how long the last lasts, so it may have a second.
static bool ivf_is_short(const demux *d) {
    uint32_t length = AV_RL32(d->source->head + 24);
    double ticks = (double)d->last_pts - (double)d->first_pts;
    bool tick_each = d->packets > 1 && ticks == (double)(d->packets - 1);
    double seconds_left = (length - ticks) * av_q2d(d->stream->time_base);
    bool counts_ticks = !tick_each && seconds_left >= 0 && seconds_left <= 1;
    return length != UINT32_MAX && length > d->packets && !counts_ticks;
}

static bool lacks_gif_trailer(source *s, int64_t position) {
    uint8_t byte;
    return source_peek(s, position, &byte, 1) && byte != 0x3B;
}

// Whether no more frames follow, where they are of one size and each starts with `mark`. What is
// exactly as long as some frames is taken for frames that were overwritten.
static bool frames_are_over(const demux *d, const char *mark, int64_t frame_bytes) {
    source *s = d->source;
    int bytes = (int)strlen(mark);
    uint8_t next[8] = {0};
    if (!source_peek(s, d->last_end, next, bytes))
        return false;
    int present = s->size < 0 ? bytes : (int)FFMIN(bytes, s->size - d->last_end);
    return memcmp(next, mark, present) != 0 && lacks_mark(s, d->last_end, mark, bytes) &&
           (s->size - d->last_end) % frame_bytes != 0;
}

static bool y4m_is_over(const demux *d) {
    static const char mark[] = "FRAME\n"; // which is not part of a packet
    return d->packets && frames_are_over(d, mark, d->last_end - d->last_pos + sizeof mark - 1);
}

// What follows the sound pages is a trailer only if they were complete, and none comes later.
static bool ogg_lacks_its_end(const demux *d) {
    ogg_check pages = d->pages;
    return !ogg_is_sound(&pages, d->source, d->source->size) &&
           (!pages.has_ended || !lacks_mark(d->source, pages.sound, "OggS", 4));
}

bool file_is_cut(const demux *d) {
    source *s = d->source;
    switch (d->container) {
    case MOV:
        return mp4_is_cut(d);
    case MATROSKA:
        return matroska_is_cut(s);
    case MPEGTS:
        return transport_stream_is_cut(d);
    case AVI: // some writers count a chunk's header in its size
        return end_of_units(s, 0, riff_chunk) > s->size + 8;
    case Y4M:
        return d->last_end != s->size && !y4m_is_over(d);
    case FLV:
        return last_unit_is_cut(s, d->last_pos, flv_tag) || flv_is_short(s);
    case ASF:
        return last_unit_is_cut(s, 0, asf_object);
    case OGG:
        return last_unit_is_cut(s, d->last_pos, ogg_page) || ogg_lacks_its_end(d);
    case MXF:
        return last_unit_is_cut(s, d->last_pos, mxf_triplet) || lacks_mxf_footer(s);
    case IVF:
        return ivf_is_short(d);
    case GIF: // a whole one may lack its trailer, or go on after it
        return lacks_gif_trailer(s, d->last_end) && lacks_gif_trailer(s, s->size - 1);
    case APNG:
        return lacks_mark(s, d->last_pos, "\0\0\0\0IEND", 8);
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

// The parser makes a packet of whatever follows the last picture.
static bool holds_no_picture(const AVPacket *packet, const char *mark) {
    int bytes = (int)strlen(mark);
    return !memmem(packet->data, packet->size, mark, FFMIN(bytes, packet->size));
}

// Frames have no mark, but they end at the index, unless a synchronisation point follows it.
static bool follows_nut_index(const demux *d, const AVPacket *packet) {
    enum { MOST_ELIDED = 255 }; // bytes that a packet has but the file leaves out
    int64_t from = FFMAX(d->last_pos, d->last_end - MOST_ELIDED);
    int64_t index = source_find(d->source, from, packet->pos, "NX\xdd\x67\x2f\x23\xe6\x4e", 8);
    return index >= 0 && index < packet->pos &&
           lacks_mark(d->source, index, "NK\xe4\xad\xee\xca\x45\x69", 8);
}

// Frames have no mark, but text in the place of a frame's size makes it absurd.
static bool ivf_is_over(const demux *d) {
    enum { FRAME_HEADER = 12, ABSURD = 1 << 28 };
    uint8_t size[4] = {0};
    source_peek(d->source, d->last_end + FRAME_HEADER, size, sizeof size);
    return AV_RL32(size) >= ABSURD;
}

static bool ogg_is_over(const demux *d) {
    int64_t end = end_of_units(d->source, d->last_pos, ogg_page);
    return avio_tell(d->source->io) > end && lacks_mark(d->source, end, "OggS", 4);
}

bool is_trailer(const demux *d, const AVPacket *packet) {
    enum AVCodecID codec = d->stream->codecpar->codec_id;
    if (!d->packets)
        return false;
    switch (d->container) {
    case MATROSKA: // these two fail only once they have searched the rest of the file for frames
        return !packet && d->source->went_back >= 0;
    case NUT:
        return !packet || follows_nut_index(d, packet);
    case Y4M:
        return !packet && y4m_is_over(d);
    case OGG:
        return !packet && ogg_is_over(d);
    case IVF:
        return ivf_is_over(d);
    case DV:
        return frames_are_over(d, "\x1f\x07", d->last_end - d->last_pos);
    case PICTURES:
        if (codec == AV_CODEC_ID_PPM || codec == AV_CODEC_ID_PGM)
            return packet && holds_no_picture(packet, "P");
        return packet && codec == AV_CODEC_ID_PNG && holds_no_picture(packet, "\x89PNG\r\n");
    default:
        return false;
    }
}

bool packet_is_cut(const demux *d, const AVPacket *packet) {
    const source *s = d->source;
    enum AVCodecID codec = d->stream->codecpar->codec_id;
    switch (d->container) {
    case NUT: // its reader shortens the packet
        return s->io->eof_reached && packet->pos + packet->size >= s->size;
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
