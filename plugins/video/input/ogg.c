#include "input/ogg.h"

#include <libavutil/crc.h>
#include <libavutil/intreadwrite.h>

enum { FLAGS = 5, CHECKSUM = 22, ENDS_STREAM = 4 };

uint64_t ogg_page(const uint8_t *head) {
    if (memcmp(head, "OggS", 4) != 0)
        return 0;
    int segments = head[OGG_HEADER - 1];
    uint64_t size = OGG_HEADER + segments;
    for (int i = 0; i < segments; i++)
        size += head[OGG_HEADER + i];
    return size;
}

static bool pass_page(ogg_check *check, source *s) {
    uint8_t page[OGG_MOST_HEADER + 255 * 255];
    memset(page, 0, OGG_MOST_HEADER);
    source_peek(s, check->sound, page, OGG_MOST_HEADER);
    int size = (int)ogg_page(page);
    if (!size || check->sound + size > s->size || !source_peek(s, check->sound, page, size))
        return false;
    uint32_t stated = AV_RB32(page + CHECKSUM);
    AV_WB32(page + CHECKSUM, 0);
    if (av_crc(av_crc_get_table(AV_CRC_32_IEEE), 0, page, size) != stated)
        return false;
    check->sound += size;
    check->has_ended = page[FLAGS] & ENDS_STREAM;
    return true;
}

bool ogg_is_sound(ogg_check *check, source *s, int64_t end) {
    while (!s->window && check->sound < end && !check->is_stopped)
        check->is_stopped = !pass_page(check, s);
    return s->window || check->sound >= end;
}
