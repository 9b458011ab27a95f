// The host's functions on single items.
#include "fail.h"
#include "items.h"
#include "process.h"

#include <vp_abi/item.h>

vp_status host_enter(site *at, heap *h, device *dev, vp_stream stream, vp_error *err) {
    VP_TRY(process_check(heap_generation(h), err));
    return site_open(at, h, dev, NULL, stream, err);
}

vp_status host_leave(site *at, vp_status status) {
    bool used_gpu = at->dev;
    site_close(at);
    heap_chores(at->heap, at->host_stream, used_gpu);
    return status;
}

static vp_status find_device(int32_t id, device **out, vp_error *err) {
    *out = NULL;
    return id == VP_CPU ? VP_OK : device_get(id, out, err);
}

vp_status host_create_item(heap *h, const vp_view *like, int32_t device_id, vp_item **out,
                           vp_error *err) {
    device *dev;
    site at;
    VP_TRY(process_check(heap_generation(h), err));
    VP_TRY(find_device(device_id, &dev, err));
    VP_TRY(host_enter(&at, h, dev, VP_NO_STREAM, err));
    vp_status status = item_alloc(&at, like, dev ? ON_DEVICE : PAGEABLE, out, err);
    site_close(&at); // no chores: with no stream named, a fence could break a capture
    return status;
}

vp_status host_has_written(vp_item *item, int32_t device_id, vp_stream stream, vp_error *err) {
    device *dev = item_device(item);
    site at;
    if (!dev)
        VP_TRY(device_get(device_id, &dev, err));
    VP_TRY(site_open(&at, item_heap(item), dev, NULL, stream, err));
    order_end(item_order(item), lane_stamp(&at.lane), VP_WRITE);
    site_close(&at);
    return VP_OK;
}

vp_status host_wrap_item(heap *h, const vp_view *memory, vp_release_fn release, void *user,
                         vp_stream stream, vp_item **out, vp_error *err) {
    vp_status status = process_check(heap_generation(h), err);
    if (status != VP_OK) {
        if (release)
            release(user);
        return status;
    }
    vp_item *item;
    VP_TRY(item_wrap(h, memory, HOSTS, NULL, release, user, &item, err));
    if (item_device(item) && stream != VP_NO_STREAM)
        status = host_has_written(item, item->view.device, stream, err);
    if (status == VP_OK)
        *out = item;
    else
        vp_item_release(item);
    return status;
}

vp_status vp_item_slice(vp_item *item, const vp_view *part, vp_item **out, vp_error *err) {
    VP_TRY(item_check(item, err));
    return part ? item_slice(item, part, out, err) : item_alias(item, out, err);
}

void vp_item_retain(vp_item *item) { item_retain(item); }

void vp_item_release(vp_item *item) {
    if (!item || !process_owns(heap_generation(item_heap(item))))
        return;
    heap *h = item_heap(item);
    // Our own memory has no callback to run, which spares the common case the visit.
    if (item->buffer->origin < PLUGINS) {
        item_release(item);
        return;
    }
    heap_visit(h);
    item_release(item);
    heap_run_releases(h);
    heap_leave(h);
}

const vp_view *vp_item_view(const vp_item *item) { return &item->view; }

static vp_status item_expose(const site *at, vp_item *item, uint32_t access, vp_error *err) {
    if (access < VP_READ || access > VP_READ_WRITE)
        return fail(err, VP_ERR_USAGE, "access must be VP_READ, VP_WRITE or VP_READ_WRITE");
    if ((access & VP_WRITE) && (item->view.flags & VP_VIEW_READ_ONLY))
        return fail(err, VP_ERR_USAGE, "the item is read-only; write to a clone of it");
    if (at->host_stream == VP_NO_STREAM)
        VP_TRY(order_sync(item_order(item), access, err));
    else
        VP_TRY(item_begin(at, item, access, err));
    if (item_is_exposable(item))
        item->buffer->root->exposed++;
    return VP_OK;
}

// Only a stream needs a lane; without one the host waits.
static device *device_to_order(const vp_item *item, vp_stream stream) {
    return stream == VP_NO_STREAM ? NULL : item_device(item);
}

vp_status vp_item_take(vp_item *item, uint32_t access, vp_stream stream, vp_error *err) {
    site at;
    VP_TRY(host_admit(item, stream, err));
    VP_TRY(host_enter(&at, item_heap(item), device_to_order(item, stream), stream, err));
    vp_status status = item_expose(&at, item, access, err);
    site_close(&at);
    heap_chores(at.heap, stream, item_is_exposable(item));
    return status;
}

void vp_item_give_back(vp_item *item, uint32_t access, vp_stream stream) {
    if (!item_is_exposable(item) || !process_owns(heap_generation(item_heap(item))))
        return;
    buffer *root = item->buffer->root;
    if (stream != VP_NO_STREAM) {
        site at;
        if (site_open(&at, root->heap, root->dev, NULL, stream, NULL) != VP_OK)
            return; // it stays exposed, which is safe
        order_end(&root->order, lane_stamp(&at.lane), access);
        site_close(&at);
    }
    int exposed = root->exposed;
    while (exposed > 0 && !atomic_compare_exchange_weak(&root->exposed, &exposed, exposed - 1)) {
    }
}

vp_status vp_item_copy(vp_item *to, vp_item *from, vp_stream stream, vp_error *err) {
    site at;
    VP_TRY(host_admit(from, stream, err));
    VP_TRY(host_admit(to, stream, err));
    VP_TRY(host_enter(&at, item_heap(to), item_device(to) ? item_device(to) : item_device(from),
                      stream, err));
    VP_TRY(host_leave(&at, item_copy(&at, to, from, err)));
    VP_TRY(host_dismiss(from, stream, err));
    return host_dismiss(to, stream, err);
}

vp_status vp_item_clone(vp_item *item, int32_t device_id, vp_stream stream, vp_item **out,
                        vp_error *err) {
    device *dev;
    site at;
    VP_TRY(host_admit(item, stream, err));
    VP_TRY(find_device(device_id, &dev, err));
    VP_TRY(host_enter(&at, item_heap(item), dev ? dev : item_device(item), stream, err));
    vp_item *clone;
    VP_TRY(host_leave(&at, item_clone(&at, item, dev, &clone, err)));
    vp_status status = host_dismiss(item, stream, err);
    if (status == VP_OK)
        *out = clone;
    else
        item_release(clone);
    return status;
}

const vp_value *vp_item_prop(const vp_item *item, const char *name) {
    return props_find(item->props, name);
}

const vp_value *vp_item_prop_at(const vp_item *item, int32_t index) {
    const props *set = item->props;
    return set && index >= 0 && index < set->count ? set->at[index] : NULL;
}

vp_status vp_item_set_prop(vp_item *item, const vp_value *value, vp_error *err) {
    return props_set(&item->props, value, err);
}
