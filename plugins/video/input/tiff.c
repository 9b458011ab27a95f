#include "input/tiff.h"

#include <string.h>

enum { HEADER_BYTES = 8, COUNT_BYTES = 2, ENTRY_BYTES = 12, SHORT = 3, RATIONAL = 5 };

// 0 past the end.
static uint32_t number_at(const tiff *t, int64_t position, int bytes) {
    uint32_t number = 0;
    for (int i = 0; i < bytes && position + bytes <= t->size; i++)
        number = number << 8 | t->data[position + (t->big_endian ? i : bytes - 1 - i)];
    return number;
}

static int64_t entries_end(const tiff *t) {
    int64_t entries = number_at(t, t->directory, COUNT_BYTES);
    return t->directory + COUNT_BYTES + entries * ENTRY_BYTES;
}

static bool follow(tiff *t, int64_t link) {
    t->directory = number_at(t, link, 4);
    return t->directory >= HEADER_BYTES && number_at(t, t->directory, COUNT_BYTES) > 0;
}

bool tiff_open(tiff *t, const uint8_t *data, int64_t size) {
    if (size < HEADER_BYTES || (memcmp(data, "II*\0", 4) != 0 && memcmp(data, "MM\0*", 4) != 0))
        return false;
    *t = (tiff){data, size, data[0] == 'M'};
    return follow(t, 4);
}

bool tiff_next(tiff *t) { return follow(t, entries_end(t)); }

// The position of a tag's entry, or 0.
static int64_t find_entry(const tiff *t, int tag) {
    int64_t end = entries_end(t);
    for (int64_t entry = t->directory + COUNT_BYTES; entry < end; entry += ENTRY_BYTES)
        if (number_at(t, entry, 2) == (uint32_t)tag)
            return entry;
    return 0;
}

uint32_t tiff_number(const tiff *t, int tag, uint32_t if_absent) {
    int64_t entry = find_entry(t, tag);
    if (!entry)
        return if_absent;
    int bytes = number_at(t, entry + 2, 2) == SHORT ? 2 : 4;
    bool is_inline = (int64_t)number_at(t, entry + 4, 4) * bytes <= 4;
    return number_at(t, is_inline ? entry + 8 : number_at(t, entry + 8, 4), bytes);
}

double tiff_fraction(const tiff *t, int tag, double if_absent) {
    int64_t entry = find_entry(t, tag);
    if (!entry)
        return if_absent;
    if (number_at(t, entry + 2, 2) != RATIONAL)
        return tiff_number(t, tag, 0);
    int64_t at = number_at(t, entry + 8, 4);
    uint32_t denominator = number_at(t, at + 4, 4);
    return denominator ? (double)number_at(t, at, 4) / denominator : if_absent;
}
