// Calls make a batch's items piecemeal and out of order. Each is given its place in one buffer,
// which the host then gets whole. Where that does not work out, stacking copies.
#include "fail.h"
#include "running.h"

enum { OPEN_SLABS = 8 };

typedef struct slab {
    buffer *buffer; // NULL once every place has been given out
    int64_t number; // which batch, from 1
    int32_t taken;
} slab;

struct slabs {
    pthread_mutex_t lock;
    int32_t batch_size;
    int64_t item_bytes; // of all so far; 0 before the first, -1 once they have differed
    int64_t next_place;
    slab open[OPEN_SLABS];
};

slabs *slabs_create(int32_t batch_size) {
    slabs *s = calloc(1, sizeof *s);
    if (s) {
        pthread_mutex_init(&s->lock, NULL);
        s->batch_size = batch_size;
    }
    return s;
}

static void close_slab(slab *which) {
    if (which->buffer)
        buffer_release(which->buffer);
    which->buffer = NULL;
}

static void close_all(slabs *s) {
    for (int i = 0; i < OPEN_SLABS; i++)
        close_slab(&s->open[i]);
}

void slabs_destroy(slabs *s) {
    if (!s)
        return;
    close_all(s);
    pthread_mutex_destroy(&s->lock);
    free(s);
}

static buffer *take_slot(slabs *s, const site *at, int64_t place, int64_t bytes, origin from) {
    if (s->item_bytes != 0 && s->item_bytes != bytes) {
        s->item_bytes = -1;
        close_all(s);
        return NULL;
    }
    s->item_bytes = bytes;
    place = place < 0 ? s->next_place++ : place;
    int64_t number = place / s->batch_size + 1;
    slab *which = &s->open[number % OPEN_SLABS];
    if (which->number < number) {
        close_slab(which);
        *which = (slab){.number = number};
        site hasty = *at;
        hasty.waiter = NULL; // near the cap, single items fit where a slab may not
        if (buffer_alloc(&hasty, from, bytes * s->batch_size, &which->buffer, NULL) != VP_OK)
            which->buffer = NULL;
    }
    if (which->number != number || !which->buffer)
        return NULL;
    buffer *slot = buffer_slot(which->buffer, place % s->batch_size * bytes, bytes);
    if (++which->taken == s->batch_size)
        close_slab(which);
    return slot;
}

vp_status slabs_place(slabs *s, const site *at, int64_t place, const vp_view *like, origin from,
                      vp_item **out, vp_error *err) {
    vp_view view;
    VP_TRY(layout_read(&view, like, err));
    int64_t bytes = layout_pack(&view);
    int64_t cap = heap_cap(at->heap, from == ON_DEVICE ? at->dev : NULL);
    if (bytes == 0 || bytes > cap / 16 / s->batch_size)
        return VP_OK;
    pthread_mutex_lock(&s->lock);
    buffer *slot = take_slot(s, at, place, bytes, from);
    pthread_mutex_unlock(&s->lock);
    return slot ? item_fill(slot, &view, out, err) : VP_OK;
}
