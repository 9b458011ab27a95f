#include "input/framing.h"

#include <libavutil/avstring.h>
#include <libavutil/intreadwrite.h>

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

static bool stops_inside_a_unit(source *s, int64_t position, measure *size_of) {
    while (position < s->size && !file_unwanted(s->file)) {
        uint8_t head[MOST_HEADER] = {0};
        uint64_t size = source_peek(s, position, head, sizeof head) ? size_of(head) : 0;
        if (!size)
            return false;
        if (size > (uint64_t)(s->size - position))
            return true;
        position += (int64_t)size;
    }
    return false;
}

static bool lacks_gif_trailer(source *s, int64_t position) {
    uint8_t byte;
    return source_peek(s, position, &byte, 1) && byte != 0x3B;
}

bool framing_is_cut(source *s, const char *container, int64_t last_pos, int64_t last_end) {
    if (av_match_name("mov", container))
        return stops_inside_a_unit(s, 0, mp4_box);
    if (av_match_name("asf", container))
        return stops_inside_a_unit(s, 0, asf_object);
    if (av_match_name("flv", container))
        return stops_inside_a_unit(s, last_pos, flv_tag);
    if (av_match_name("ogg", container))
        return stops_inside_a_unit(s, last_pos, ogg_page);
    if (av_match_name("mxf", container))
        return stops_inside_a_unit(s, last_pos, mxf_triplet);
    // A whole GIF may lack its trailer, or go on after it.
    return av_match_name("gif", container) && lacks_gif_trailer(s, last_end) &&
           lacks_gif_trailer(s, s->size - 1);
}
