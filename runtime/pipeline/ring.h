// A queue of entries: items, or the markers that travel among them.
#ifndef VP_PIPELINE_RING_H
#define VP_PIPELINE_RING_H

#include "items.h"

typedef vp_item *entry;

// Only their addresses matter.
extern vp_item markers[4];
#define HOLE (&markers[0]) // where a row was dropped
#define SEGMENT_END (&markers[1])
#define EPOCH_END (&markers[2])
#define ROW (&markers[3]) // a row whose items do not travel this way

static inline bool is_item(const vp_item *e) {
    return e && (uintptr_t)e - (uintptr_t)markers >= sizeof markers;
}

static inline bool is_boundary(const vp_item *e) { return e == SEGMENT_END || e == EPOCH_END; }

static inline void entry_release(entry e) {
    if (is_item(e))
        item_release(e);
}

static inline int64_t entry_bytes(const vp_item *e) {
    return e && is_item(e) ? e->buffer->bytes : 0;
}

// Start from {0}. It owns its items.
typedef struct ring {
    entry *entries;
    int64_t head, count, capacity; // the capacity is 0 or a power of two
    int64_t bytes;                 // of the items' buffers
} ring;

static inline entry ring_at(const ring *r, int64_t index) {
    return r->entries[(r->head + index) & (r->capacity - 1)];
}

// Makes room for `more` pushes; false if memory ran out.
bool ring_reserve(ring *r, int64_t more);

static inline void ring_push(ring *r, entry e) {
    r->entries[(r->head + r->count++) & (r->capacity - 1)] = e;
    r->bytes += entry_bytes(e);
}

static inline entry ring_pop(ring *r) {
    entry e = ring_at(r, 0);
    r->head++;
    r->count--;
    r->bytes -= entry_bytes(e);
    return e;
}

// Releases the oldest entries until `keep` are left.
void ring_trim(ring *r, int64_t keep);
void ring_free(ring *r);

#endif
