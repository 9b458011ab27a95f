// Taking buffers from the pools and the system, and giving them back.
#include "fail.h"
#include "heap_private.h"
#include "process.h"
#include "text.h"
#include "trace.h"

#include <string.h>
#include <sys/mman.h>

#define MIB (INT64_C(1) << 20)

enum { MAX_SPARE_BUFFERS = 4096, SEARCH_DEPTH = 16 };

// Rounds `*bytes` up to the size of its class.
static int size_class(int64_t *bytes) {
    int64_t size = MAX(*bytes, 64);
    int shift = MAX(6, 60 - __builtin_clzll((uint64_t)size - 1));
    int64_t steps = ((size - 1) >> shift) + 1;
    *bytes = steps << shift;
    return (shift - 6) * 8 + (int)steps - 1;
}

// Needs the lock.
static buffer *new_header(heap *h, origin from, device *dev) {
    buffer *b = h->spare_buffers;
    if (b) {
        h->spare_buffers = b->next;
        h->spare_buffer_count--;
    } else if ((b = malloc(sizeof *b))) {
        order_init(&b->order);
    } else {
        return NULL;
    }
    memset(b, 0, offsetof(buffer, order));
    atomic_init(&b->refs, 1);
    b->origin = from;
    b->heap = h;
    b->root = b;
    b->dev = dev;
    h->buffers++;
    return b;
}

void buffer_discard_header(buffer *b) {
    heap *h = b->heap;
    h->buffers--;
    if (RECYCLES && h->spare_buffer_count < MAX_SPARE_BUFFERS && !b->order.is_tracked) {
        b->next = h->spare_buffers;
        h->spare_buffers = b;
        h->spare_buffer_count++;
    } else {
        order_destroy(&b->order);
        free(b);
    }
}

static vp_status system_allocate(buffer *b, vp_error *err) {
    const vp_runtime_config *config = &b->heap->config;
    void *memory = NULL;
    if (config->allocate && b->origin != PINNED) {
        memory = config->allocate(config->user, b->dev ? b->dev->id : VP_CPU, b->bytes);
    } else if (b->origin != PAGEABLE) {
        VP_TRY(device_allocate(b->dev, b->origin == PINNED, b->bytes, &memory, err));
    } else if (b->bytes < 4 * MIB) {
        memory = aligned_alloc(64, (size_t)b->bytes);
    } else if (posix_memalign(&memory, 2 * MIB, (size_t)b->bytes) == 0) {
        // Faulting a batch in by small pages takes longer than computing it.
        madvise(memory, (size_t)b->bytes, MADV_HUGEPAGE);
    }
    b->data = memory;
    return memory ? VP_OK
                  : fail(err, VP_ERR_MEMORY, "could not allocate %s", text_bytes(b->bytes).chars);
}

static void system_free(buffer *b) {
    const vp_runtime_config *config = &b->heap->config;
    binding bound;
    vp_status status = device_bind(b->dev, &bound, NULL);
    if (config->deallocate && b->origin != PINNED)
        config->deallocate(config->user, b->dev ? b->dev->id : VP_CPU, b->data, b->bytes);
    else if (b->origin == PAGEABLE)
        free(b->data);
    else if (status == VP_OK)
        device_free(b->dev, b->origin == PINNED, b->data);
    device_unbind(&bound);
}

// Takes the largest idle buffers off their lists. Needs the lock.
static buffer_list pick_surplus(budget *from, int64_t keep, bool wait) {
    buffer_list surplus = {0};
    for (int i = 2 * SIZE_CLASSES - 1; i >= 0 && from->idle > keep; i--) {
        buffer_list *list = from->free[i % 2] ? &from->free[i % 2][i / 2] : NULL;
        while (list && list->first && from->idle > keep &&
               (wait || order_is_idle(&list->first->order))) {
            from->idle -= list->first->bytes;
            list_append(&surplus, list_remove(list, NULL));
        }
    }
    return surplus;
}

void pool_trim(heap *h, budget *from, int64_t keep, bool wait) {
    latch_lock(&h->lock);
    buffer_list surplus = pick_surplus(from, keep, wait);
    latch_unlock(&h->lock);
    while (surplus.first) {
        buffer *b = list_remove(&surplus, NULL);
        bool is_idle = order_sync(&b->order, VP_WRITE, NULL) == VP_OK || order_is_idle(&b->order);
        if (is_idle)
            system_free(b);
        latch_lock(&h->lock);
        if (is_idle)
            buffer_discard_header(b);
        else
            buffer_shelve(b);
        latch_unlock(&h->lock);
    }
}

// An idle buffer from a list. Reusing one that other work still touches would tie the new work to
// it, or for pinned memory block this thread, so a few such are passed over while the pool may
// grow. Needs the lock.
static buffer *reuse(buffer_list *list, origin from, const queue *q, bool may_grow) {
    if (!list->first)
        return NULL;
    if (from == PAGEABLE)
        return list_remove(list, NULL);
    buffer *before = NULL;
    buffer *b = list->first;
    for (int i = 0; b && i < SEARCH_DEPTH; i++, before = b, b = b->next)
        if (order_is_clear(&b->order, from == PINNED ? NULL : q))
            return list_remove(list, before);
    bool is_plenty = from == PINNED
                         ? list->count >= 256 || list->count * list->first->bytes >= 256 * MIB
                         : list->count >= 4;
    if (!may_grow || is_plenty || order_is_idle(&list->first->order))
        return list_remove(list, NULL);
    return NULL;
}

static int64_t total(const budget *b) { return b->in_use + b->idle + b->quarantined; }

static void charge(budget *b, int64_t bytes) {
    b->in_use += bytes;
    b->peak_in_use = MAX(b->peak_in_use, b->in_use);
    b->peak = MAX(b->peak, total(b));
}

typedef struct request {
    const site *at;
    origin from;
    budget *budget;
    int64_t bytes;
    int size_class;
} request;

// `*out` is NULL if the pool has nothing suitable.
static vp_status take_idle(const request *r, bool may_grow, buffer **out, vp_error *err) {
    heap *h = r->at->heap;
    budget *b = r->budget;
    buffer_list **lists = &b->free[r->from == PINNED];
    latch_lock(&h->lock);
    if (!*lists) {
        *lists = calloc(SIZE_CLASSES, sizeof **lists);
        if (r->from == ON_DEVICE)
            b->cap = heap_cap(h, r->at->dev);
        h->budget_count = MAX(h->budget_count, (int32_t)(b - h->budgets) + 1);
    }
    bool has_lists = *lists != NULL;
    may_grow &= total(b) + r->bytes <= b->cap;
    *out = has_lists ? reuse(&(*lists)[r->size_class], r->from, r->at->lane.queue, may_grow) : NULL;
    if (*out) {
        b->idle -= r->bytes;
        charge(b, r->bytes);
        atomic_store_explicit(&(*out)->refs, 1, memory_order_relaxed);
    }
    latch_unlock(&h->lock);
    return has_lists ? VP_OK : no_memory(err);
}

static vp_status over_cap(const request *r, vp_error *err) {
    const budget *b = r->budget;
    text where = {0};
    text_add(&where, r->from == ON_DEVICE ? "cuda:%d" : "the host",
             (int)(b - r->at->heap->budgets) - 1);
    return fail(err, VP_ERR_MEMORY,
                "%s more would pass the cap of %s on %s, where live items hold %s and %s waits "
                "for a fence; release results sooner, use smaller batches or raise the cap",
                text_bytes(r->bytes).chars, text_bytes(b->cap).chars, where.chars,
                text_bytes(b->in_use).chars, text_bytes(b->quarantined).chars);
}

static vp_status take_new(const request *r, buffer **out, vp_error *err) {
    heap *h = r->at->heap;
    budget *b = r->budget;
    // Sizes that have gone out of use must not pile up.
    latch_lock(&h->lock);
    int64_t keep = MAX(2 * b->peak_in_use, 512 * MIB);
    int64_t room = b->cap - b->in_use - b->quarantined - r->bytes;
    bool has_surplus = b->idle > MIN(keep, room) && room >= 0;
    latch_unlock(&h->lock);
    if (has_surplus)
        pool_trim(h, b, MIN(keep / 2, room), room < keep);

    vp_status status = VP_OK;
    latch_lock(&h->lock);
    if (total(b) + r->bytes > b->cap)
        status = over_cap(r, err);
    else if (!(*out = new_header(h, r->from, r->from == PAGEABLE ? NULL : r->at->dev)))
        status = no_memory(err);
    else
        charge(b, (*out)->bytes = r->bytes);
    latch_unlock(&h->lock);
    VP_TRY(status);

    status = system_allocate(*out, err);
    if (status != VP_OK) {
        latch_lock(&h->lock);
        b->in_use -= r->bytes;
        buffer_discard_header(*out);
        latch_unlock(&h->lock);
    }
    return status;
}

// After a miss: frees what it can without waiting for anyone, then grows the pool.
static vp_status try_harder(const request *r, buffer **out, vp_error *err) {
    heap *h = r->at->heap;
    if (h->quarantined && r->at->host_stream != VP_NO_STREAM) {
        heap_fence(h, r->at->host_stream, true);
        VP_TRY(take_idle(r, true, out, err));
        if (*out)
            return VP_OK;
    }
    vp_status status = take_new(r, out, err);
    if (status != VP_ERR_MEMORY)
        return status;
    heap_fence(h, r->at->host_stream, true);
    heap_run_releases(h);
    VP_TRY(take_idle(r, false, out, err));
    if (*out)
        return VP_OK;
    pool_trim(h, r->budget, 0, true);
    return take_new(r, out, err);
}

static vp_status wait_for_room(const request *r, waiter *w, buffer **out, vp_error *err) {
    vp_status status = VP_ERR_MEMORY;
    int64_t start = now_ns();
    w->begin(w);
    while (status == VP_ERR_MEMORY) {
        sleep_ns(MILLISECOND / 2);
        status = take_idle(r, false, out, err);
        if (status == VP_OK && !*out)
            status = try_harder(r, out, err);
        if (status == VP_ERR_MEMORY && w->should_give_up(w, err)) {
            status = err->code;
            break;
        }
    }
    w->end(w);
    if (trace_is_on)
        trace_span(this_thread_track(), "wait", "wait for memory", start, now_ns(), "");
    return status;
}

vp_status buffer_alloc(const site *at, origin from, int64_t bytes, buffer **out, vp_error *err) {
    request r = {at, from, &at->heap->budgets[from == ON_DEVICE ? at->dev->id : VP_CPU], bytes, 0};
    r.size_class = size_class(&r.bytes);
    VP_TRY(take_idle(&r, true, out, err));
    if (*out)
        return VP_OK;
    vp_error why;
    vp_status status = try_harder(&r, out, &why);
    if (status == VP_ERR_MEMORY && at->waiter && r.bytes <= r.budget->cap)
        status = wait_for_room(&r, at->waiter, out, &why);
    return status == VP_OK ? VP_OK : fail_copy(err, &why);
}

buffer *buffer_foreign(heap *h, origin owner, device *dev) {
    latch_lock(&h->lock);
    buffer *b = new_header(h, owner, dev);
    latch_unlock(&h->lock);
    return b;
}

buffer *buffer_slot(buffer *whole, int64_t offset, int64_t bytes) {
    buffer *b = buffer_foreign(whole->heap, SLOT, whole->dev);
    if (b) {
        b->root = buffer_retain(whole);
        b->data = whole->data + offset;
        b->bytes = bytes;
    }
    return b;
}

void buffer_shelve(buffer *b) {
    heap *h = b->heap;
    if (is_pooled(b)) {
        budget *to = budget_of(b);
        buffer_list *list = &to->free[b->origin == PINNED][size_class(&b->bytes)];
        to->idle += b->bytes;
        // The newest is likeliest to be in the CPU's cache, the oldest to be idle on a device.
        (b->origin == PAGEABLE ? list_prepend : list_append)(list, b);
    } else if (b->release) {
        buffer_list *list = &h->retired[b->origin == HOSTS];
        (b->order.is_tracked ? list_append : list_prepend)(list, b);
        atomic_store_explicit(&h->due[b->origin == HOSTS], list->count, memory_order_release);
    } else {
        buffer_discard_header(b);
    }
}

void buffer_release(buffer *b) {
    if (b->refs != 1 && atomic_fetch_sub(&b->refs, 1) != 1)
        return;
    heap *h = b->heap;
    buffer *whole = b->root != b ? b->root : NULL;
    latch_lock(&h->lock);
    h->releases++;
    if (is_pooled(b))
        budget_of(b)->in_use -= b->bytes;
    if (b->exposed > 0) {
        if (is_pooled(b))
            budget_of(b)->quarantined += b->bytes;
        list_append(&h->quarantine, b);
        h->quarantined = h->quarantine.count;
    } else if (h->is_closed && b->origin == PAGEABLE && !h->config.deallocate) {
        free(b->data);
        buffer_discard_header(b);
    } else {
        buffer_shelve(b);
    }
    latch_unlock(&h->lock);
    if (whole)
        buffer_release(whole);
}
