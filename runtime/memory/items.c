#include "items.h"

#include "fail.h"
#include "process.h"

void item_release(vp_item *item) {
    if (!item || !process_owns(heap_generation(item_heap(item))))
        return;
    if (item->refs != 1 && atomic_fetch_sub(&item->refs, 1) != 1)
        return;
    buffer *b = item->buffer;
    props_release(item->props);
    heap_give_header(b->heap, item);
    buffer_release(b);
}

vp_status item_make(buffer *b, const vp_view *view, vp_item **out, vp_error *err) {
    vp_item *item = heap_take_header(b->heap, sizeof *item);
    if (!item) {
        buffer_release(b);
        return no_memory(err);
    }
    layout_copy(&item->view, view);
    item->view.item = item;
    atomic_init(&item->refs, 1);
    item->buffer = b;
    item->props = NULL;
    item->maker = NULL;
    *out = item;
    return VP_OK;
}

vp_status item_fill(buffer *b, vp_view *view, vp_item **out, vp_error *err) {
    layout_place(view, b->data);
    view->device = b->root->origin == ON_DEVICE ? b->dev->id : VP_CPU;
    view->flags &= ~VP_VIEW_READ_ONLY;
    return item_make(b, view, out, err);
}

vp_status item_alloc(const site *at, const vp_view *like, origin from, vp_item **out,
                     vp_error *err) {
    vp_view view;
    buffer *b;
    VP_TRY(layout_read(&view, like, err));
    VP_TRY(buffer_alloc(at, from, layout_pack(&view), &b, err));
    return item_fill(b, &view, out, err);
}

vp_status item_wrap(heap *h, const vp_view *memory, origin owner, device *context,
                    vp_release_fn release, void *user, vp_item **out, vp_error *err) {
    vp_view view;
    buffer *b = NULL;
    vp_status status = layout_read(&view, memory, err);
    if (status == VP_OK)
        status = layout_check_memory(&view, err);
    if (status == VP_OK && view.device != VP_CPU && (!context || context->id != view.device))
        status = owner == HOSTS ? device_get(view.device, &context, err)
                                : fail(err, VP_ERR_USAGE, "cannot wrap another device's memory");
    if (status == VP_OK && !(b = buffer_foreign(h, owner, context)))
        status = no_memory(err);
    if (status == VP_OK)
        status = item_make(b, &view, out, err);
    if (status != VP_OK) {
        if (release)
            release(user);
        return status;
    }
    b->release = release;
    b->user = user;
    b->bytes = layout_bytes(&view);
    return VP_OK;
}

vp_status item_slice(vp_item *item, const vp_view *part, vp_item **out, vp_error *err) {
    vp_view view;
    VP_TRY(layout_read(&view, part, err));
    view.flags |= item->view.flags & VP_VIEW_READ_ONLY;
    VP_TRY(layout_check_memory(&view, err));
    uintptr_t low, high, part_low, part_high; // NOLINT(readability-isolate-declaration)
    layout_extent(&item->view, &low, &high);
    layout_extent(&view, &part_low, &part_high);
    if (part_low != part_high && (part_low < low || part_high > high || part_low > part_high))
        return fail(err, VP_ERR_USAGE, "a slice reaches outside %s",
                    layout_describe(&item->view).chars);
    view.device = item->view.device;
    VP_TRY(item_make(buffer_retain(item->buffer), &view, out, err));
    (*out)->props = props_share(item->props);
    return VP_OK;
}

vp_status item_alias(vp_item *item, vp_item **out, vp_error *err) {
    VP_TRY(item_make(buffer_retain(item->buffer), &item->view, out, err));
    (*out)->props = props_share(item->props);
    return VP_OK;
}

vp_status item_settle(vp_item **item, vp_error *err) {
    if (item_is_exclusive(*item))
        return VP_OK;
    if ((*item)->refs > 1) {
        vp_item *alias;
        VP_TRY(item_alias(*item, &alias, err));
        item_release(*item);
        *item = alias;
    }
    (*item)->view.flags |= VP_VIEW_READ_ONLY;
    return VP_OK;
}
