// What heap.c, pool.c and collect.c share.
#ifndef VP_MEMORY_HEAP_PRIVATE_H
#define VP_MEMORY_HEAP_PRIVATE_H

#include "heap.h"

// Eight sizes to each doubling, from 512 bytes to the largest item; and multiples of 64 below.
enum { SIZE_CLASSES = 8 * 40 };

// Recycled headers would hide a use after free from AddressSanitizer.
#ifdef __SANITIZE_ADDRESS__
#define RECYCLES false
#else
#define RECYCLES true
#endif

typedef struct buffer_list {
    buffer *first, *last;
    int32_t count;
} buffer_list;

// One cap: the host's, which pinned memory shares, or a GPU's.
typedef struct budget {
    int64_t cap, in_use, idle, quarantined, peak, peak_in_use;
    buffer_list *free[2]; // by size class; [1] is for pinned memory
} budget;

struct heap {
    int generation;
    vp_runtime_config config;
    heap *next_closed;
    atomic_int visitors;

    latch lock;
    bool is_closed;
    budget budgets[1 + MAX_DEVICES]; // by device id
    int32_t budget_count;
    buffer_list quarantine;
    buffer_list retired[2];       // foreign memory whose callback is to run: plugins', the host's
    _Atomic int64_t next_poll[2]; // when the driver may next be asked about each of those lists
    buffer *spare_buffers;
    void *spare_headers;
    int32_t spare_buffer_count, spare_header_count;
    int64_t items, buffers; // those that are not spare
    int64_t releases, fences;

    // Copies of the lists' counts, to be read without the lock.
    atomic_int quarantined, due[2];
};

static inline void list_append(buffer_list *list, buffer *b) {
    b->next = NULL;
    *(list->first ? &list->last->next : &list->first) = b;
    list->last = b;
    list->count++;
}

static inline void list_prepend(buffer_list *list, buffer *b) {
    b->next = list->first;
    list->first = b;
    if (list->count++ == 0)
        list->last = b;
}

// Removes the buffer after `before`, or with NULL the first.
static inline buffer *list_remove(buffer_list *list, buffer *before) {
    buffer **link = before ? &before->next : &list->first;
    buffer *b = *link;
    *link = b->next;
    if (list->last == b)
        list->last = before;
    list->count--;
    return b;
}

static inline bool is_pooled(const buffer *b) { return b->origin <= ON_DEVICE; }

static inline budget *budget_of(const buffer *b) {
    return &b->heap->budgets[b->origin == ON_DEVICE ? b->dev->id : VP_CPU];
}

// These two need the lock.
// Puts a buffer that nobody holds, and whose uses are all in its order, where it belongs.
void buffer_shelve(buffer *b);
void buffer_discard_header(buffer *b);

// Gives idle memory back to the system until at most `keep` bytes are left. Unless `wait`, it
// passes over memory that a device is still using.
void pool_trim(heap *h, budget *from, int64_t keep, bool wait);

#endif
