// Items: a view onto a buffer, with properties. Several may share one buffer.
#ifndef VP_MEMORY_ITEMS_H
#define VP_MEMORY_ITEMS_H

#include "heap.h"
#include "layout.h"
#include "process.h"
#include "props.h"

struct vp_item {
    vp_view view;
    atomic_int refs;
    buffer *buffer;
    props *props;
    const void *maker; // the call that may still set its properties
};

static inline order *item_order(const vp_item *item) { return &item->buffer->root->order; }
static inline heap *item_heap(const vp_item *item) { return item->buffer->heap; }

// Refuses an item that was made before a fork.
static inline vp_status item_check(const vp_item *item, vp_error *err) {
    return process_check(heap_generation(item_heap(item)), err);
}

// vp cannot see a DLPack consumer's work. A host's call that names a stream follows it there. One
// that names none is bracketed by the next two: it starts behind every stream of the context, and
// its work is over before it returns.
static inline bool item_is_contested(const vp_item *item, vp_stream stream) {
    return stream == VP_NO_STREAM && item->buffer->root->is_exported;
}

// Also does item_check.
static inline vp_status host_admit(vp_item *item, vp_stream stream, vp_error *err) {
    VP_TRY(item_check(item, err));
    return item_is_contested(item, stream) ? buffer_fence(item->buffer->root, err) : VP_OK;
}

static inline vp_status host_dismiss(vp_item *item, vp_stream stream, vp_error *err) {
    return item_is_contested(item, stream) ? order_sync(item_order(item), VP_WRITE, err) : VP_OK;
}

// NULL for host memory.
static inline device *item_device(const vp_item *item) {
    return item->view.device == VP_CPU ? NULL : item->buffer->dev;
}

// Whether a device can reach the memory behind the host's back.
static inline bool item_is_tracked(const vp_item *item) {
    return item->buffer->root->origin != PAGEABLE;
}

// Whether a host that is given the memory could queue device work on it.
static inline bool item_is_exposable(const vp_item *item) {
    return item_device(item) || item->buffer->root->origin == PINNED;
}

// Whether the caller's is the only reference to the data, and may change it.
static inline bool item_is_exclusive(const vp_item *item) {
    return !(item->view.flags & VP_VIEW_READ_ONLY) && item->refs == 1 && item->buffer->refs == 1;
}

static inline vp_item *item_retain(vp_item *item) {
    atomic_fetch_add_explicit(&item->refs, 1, memory_order_relaxed);
    return item;
}

// Touches neither the driver nor any callback. Accepts NULL.
void item_release(vp_item *item);

// An item with a checked view onto `b`, whose reference it takes over, even if it fails.
vp_status item_make(buffer *b, const vp_view *view, vp_item **out, vp_error *err);

// The same for a packed view, which it points at the start of a buffer of ours.
vp_status item_fill(buffer *b, vp_view *view, vp_item **out, vp_error *err);

// The next three accept a view from outside. Begin a write before touching a new item.
vp_status item_alloc(const site *at, const vp_view *like, origin from, vp_item **out,
                     vp_error *err);
// `context` is what a plugin's callback needs bound. If this fails, `release` has run.
vp_status item_wrap(heap *h, const vp_view *memory, origin owner, device *context,
                    vp_release_fn release, void *user, vp_item **out, vp_error *err);
vp_status item_slice(vp_item *item, const vp_view *part, vp_item **out, vp_error *err);

// Another item for the same data and properties.
vp_status item_alias(vp_item *item, vp_item **out, vp_error *err);

// Before the host gets an item: marks it read-only if anything else can still reach its data.
vp_status item_settle(vp_item **item, vp_error *err);

// Orders an access after earlier ones: on the site's lane, or for host memory by waiting.
static inline vp_status item_begin(const site *at, vp_item *item, uint32_t access, vp_error *err) {
    if (item->view.device == VP_CPU)
        return order_sync(item_order(item), access, err);
    return order_begin(item_order(item), &at->lane, access, err);
}

// ---- copy.c

// Copies between matching items, ordering and recording the accesses itself.
vp_status item_copy(const site *at, vp_item *to, vp_item *from, vp_error *err);

// A dense copy with the same properties, on the host or on `dev`.
vp_status item_clone(const site *at, vp_item *item, device *dev, vp_item **out, vp_error *err);

// The same into memory that `dev` has pinned, from which it can be uploaded without another copy.
vp_status item_clone_pinned(const site *at, vp_item *item, device *dev, vp_item **out,
                            vp_error *err);

// ---- host_items.c

// As vp_item_create and vp_item_wrap.
vp_status host_create_item(heap *h, const vp_view *like, int32_t device_id, vp_item **out,
                           vp_error *err);
vp_status host_wrap_item(heap *h, const vp_view *memory, vp_release_fn release, void *user,
                         vp_stream stream, vp_item **out, vp_error *err);

// Notes that a wrapped item is ready only behind the work now on a stream of that GPU.
vp_status host_has_written(vp_item *item, int32_t device_id, vp_stream stream, vp_error *err);

// Brackets a host's call: checks that it is allowed and opens a site; then does the chores that
// need a host thread, and passes `status` on.
vp_status host_enter(site *at, heap *h, device *dev, vp_stream stream, vp_error *err);
vp_status host_leave(site *at, vp_status status);

#endif
