#include "ring.h"

vp_item markers[4];

bool ring_reserve(ring *r, int64_t more) {
    if (r->count + more <= r->capacity)
        return true;
    int64_t capacity = MAX(r->capacity, 8);
    while (capacity < r->count + more)
        capacity *= 2;
    entry *entries = malloc((size_t)capacity * sizeof(entry));
    if (!entries)
        return false;
    for (int64_t i = 0; i < r->count; i++)
        entries[i] = ring_at(r, i);
    free((void *)r->entries);
    *r = (ring){entries, 0, r->count, capacity, r->bytes};
    return true;
}

void ring_trim(ring *r, int64_t keep) {
    while (r->count > keep)
        entry_release(ring_pop(r));
}

void ring_free(ring *r) {
    ring_trim(r, 0);
    free((void *)r->entries);
}
