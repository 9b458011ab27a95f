// One runtime's memory: its buffers, the pools that they return to, and their caps.
//
// Releasing only ever moves a buffer to a list. Whatever needs the driver or a callback happens
// later, on a thread that may do it.
#ifndef VP_MEMORY_HEAP_H
#define VP_MEMORY_HEAP_H

#include "order.h"

typedef struct heap heap;

typedef enum origin {
    PAGEABLE, // the first three come from pools
    PINNED,
    ON_DEVICE,
    SLOT, // a part of another buffer
    PLUGINS,
    HOSTS,
} origin;

typedef struct buffer {
    atomic_int refs;
    origin origin;
    heap *heap;
    struct buffer *root; // whose order and exposure it shares: itself, unless it is a slot
    device *dev;         // where it lies, or what pinned it; NULL for other host memory
    char *data;
    int64_t bytes;
    // How many outsiders have been given the memory and have not said when they were done.
    atomic_int exposed;
    atomic_bool is_exported; // device memory that a DLPack consumer may use on any stream
    vp_release_fn release;
    void *user;
    struct buffer *next;
    order order;
} buffer;

// How a thread that has reached the cap learns whether room can still come.
typedef struct waiter {
    void (*begin)(struct waiter *self);
    bool (*should_give_up)(struct waiter *self, vp_error *why);
    void (*end)(struct waiter *self);
} waiter;

// Where some work is being done: by whom, on which device and on which stream.
typedef struct site {
    heap *heap;
    device *dev;           // NULL on the CPU
    lane lane;             // its queue is NULL on the CPU
    vp_stream host_stream; // what the host's call named, or VP_NO_STREAM
    waiter *waiter;        // NULL: fail at the cap
    binding binding;
    bool has_lease;
} site;

// ---- site.c

// Binds `dev`, which may be NULL, and finds a lane: the host's stream, else `given` if not NULL,
// else one of vp's. A site that failed to open is a CPU site.
vp_status site_open(site *at, heap *h, device *dev, const lane *given, vp_stream host_stream,
                    vp_error *err);
void site_close(site *at);

// ---- heap.c

vp_status heap_create(const vp_runtime_config *config, heap **out, vp_error *err);

// Frees what it can now. The rest goes in a later heap_create or heap_close.
void heap_close(heap *h);
int heap_generation(const heap *h);
int64_t heap_cap(const heap *h, const device *dev);

// Keeps a closed heap from being freed by another thread while this one releases its last item.
void heap_visit(heap *h);
void heap_leave(heap *h);

vp_status heap_stats(heap *h, int32_t device_id, vp_memory_stats *stats, vp_error *err);

// Whether live items take more than half of some cap, so that sources should hold back.
bool heap_is_tight(heap *h);

// Grows whenever memory is given back.
int64_t heap_releases(heap *h);

// Item headers are recycled here, so that a call needs no malloc. All are of one size.
void *heap_take_header(heap *h, size_t bytes);
void heap_give_header(heap *h, void *header);

// ---- pool.c

// Memory whose earlier uses are in its order: begin a write before touching it.
vp_status buffer_alloc(const site *at, origin from, int64_t bytes, buffer **out, vp_error *err);

// Both return NULL if memory runs out.
buffer *buffer_foreign(heap *h, origin owner, device *dev);
buffer *buffer_slot(buffer *whole, int64_t offset, int64_t bytes);

static inline buffer *buffer_retain(buffer *b) {
    atomic_fetch_add_explicit(&b->refs, 1, memory_order_relaxed);
    return b;
}

void buffer_release(buffer *b);

// ---- collect.c

// Runs the release callbacks that are due and that this thread may run. Hold no lock.
void heap_run_releases(heap *h);

// Fences quarantine, if this is a host thread, `stream` is not capturing and fences are not held
// off. Unless `urgent`, it lets a few buffers gather first.
void heap_fence(heap *h, vp_stream stream, bool urgent);

// The same, urgently, for a host thread that has gone on into a plugin.
void heap_fence_now(heap *h, vp_stream stream);

// Puts device memory that is still held behind a fence of its own, unless fences are held off.
vp_status buffer_fence(buffer *b, vp_error *err);

// Releases and fences, not urgently, for the end of a host's call. One that involved neither a GPU
// nor a stream makes no fence, since its caller has had no reason to think about captures.
void heap_chores(heap *h, vp_stream stream, bool used_gpu);

// As vp_memory_collect.
void heap_collect(heap *h, uint32_t flags);

#endif
