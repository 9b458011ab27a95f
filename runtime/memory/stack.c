// Turning items into the dense, writable tensors that consumers are given.
#include "fail.h"
#include "items.h"

#include <string.h>
#include <vp_abi/item.h>

// Whether the items already lie one after another in one buffer, and may be written to.
static bool are_joined(vp_item *const *items, int32_t count) {
    uintptr_t next = (uintptr_t)layout_start(&items[0]->view);
    for (int32_t i = 0; i < count; i++) {
        const vp_view *view = &items[i]->view;
        if (items[i]->buffer->root != items[0]->buffer->root || !layout_is_dense(view) ||
            (view->flags & VP_VIEW_READ_ONLY) || (uintptr_t)layout_start(view) != next)
            return false;
        next += (uintptr_t)layout_bytes(view);
    }
    return true;
}

static vp_status gather(const site *at, vp_item *const *items, int32_t count, vp_item *whole,
                        vp_error *err) {
    for (int32_t i = 0; i < count; i++) {
        vp_view view = items[i]->view;
        view.flags = 0;
        int64_t bytes = layout_pack(&view);
        layout_place(&view, (char *)whole->view.data + i * bytes);
        vp_item *part;
        VP_TRY(host_admit(items[i], at->host_stream, err));
        VP_TRY(item_make(buffer_retain(whole->buffer), &view, &part, err));
        vp_status status = item_copy(at, part, items[i], err);
        item_release(part);
        VP_TRY(status);
        VP_TRY(host_dismiss(items[i], at->host_stream, err));
    }
    return VP_OK;
}

// Makes a tensor shaped `view` of the items' data.
static vp_status join(vp_item *const *items, int32_t count, vp_view *view, vp_stream stream,
                      vp_item **out, vp_error *err) {
    bool is_joined = are_joined(items, count);
    device *dev = item_device(items[0]);
    site at;
    VP_TRY(host_enter(&at, item_heap(items[0]), is_joined ? NULL : dev, stream, err));
    vp_item *whole = NULL;
    vp_status status;
    if (is_joined) {
        layout_pack(view);
        view->data = layout_start(&items[0]->view);
        view->device = items[0]->view.device;
        buffer *b = count == 1 ? items[0]->buffer : items[0]->buffer->root;
        status = item_make(buffer_retain(b), view, &whole, err);
    } else {
        status = item_alloc(&at, view, dev ? ON_DEVICE : PAGEABLE, &whole, err);
        if (status == VP_OK)
            status = gather(&at, items, count, whole, err);
    }
    if (status == VP_OK)
        *out = whole;
    else
        item_release(whole);
    return host_leave(&at, status);
}

vp_status vp_item_as_tensor(vp_item *item, vp_stream stream, vp_item **out, vp_error *err) {
    vp_view view = vp_as_tensor_view(&item->view);
    VP_TRY(join(&item, 1, &view, stream, out, err));
    (*out)->props = props_share(item->props);
    return VP_OK;
}

vp_status vp_item_stack(vp_item *const *items, int32_t count, vp_stream stream, vp_item **out,
                        vp_error *err) {
    if (count < 1)
        return fail(err, VP_ERR_USAGE, "there are no items to stack");
    const vp_view *first = &items[0]->view;
    for (int32_t i = 1; i < count; i++) {
        const vp_view *other = &items[i]->view;
        VP_TRY(item_check(items[i], err));
        if (!layout_matches(first, other))
            return fail(err, VP_ERR_USAGE,
                        "item 0 is %s but item %d is %s, so they cannot be one tensor; take the "
                        "items singly, or give them one size first",
                        layout_describe(first).chars, i, layout_describe(other).chars);
        if (first->device != other->device)
            return fail(err, VP_ERR_USAGE,
                        "items 0 and %d lie on different devices, so they cannot be one tensor", i);
    }
    vp_view view = vp_as_tensor_view(first);
    if (view.ndim == VP_MAX_DIMS)
        return fail(err, VP_ERR_USAGE, "a tensor of %d axes cannot get another", VP_MAX_DIMS);
    memmove(view.shape + 1, view.shape, (size_t)view.ndim++ * sizeof *view.shape);
    view.shape[0] = count;
    return join(items, count, &view, stream, out, err);
}
