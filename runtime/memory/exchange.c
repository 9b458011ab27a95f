#include "exchange.h"

#include "fail.h"

#include <string.h>

static int32_t device_type(const DLTensor *t) {
    int32_t type;
    memcpy(&type, &t->device.device_type, sizeof type); // it need not be a value of the enum
    return type;
}

static vp_status read_device(const DLTensor *t, vp_view *view, vp_error *err) {
    int32_t type = device_type(t);
    int32_t number = t->device.device_id;
    if (type == kDLCPU || type == kDLCUDAHost)
        return VP_OK;
    if (type != kDLCUDA && type != kDLCUDAManaged)
        return fail(err, VP_ERR_USAGE,
                    "the tensor is on a device of DLPack type %d; vp takes CPU and CUDA tensors",
                    type);
    if (number < 0 || number >= MAX_DEVICES)
        return fail(err, VP_ERR_USAGE, "the tensor claims to be on GPU %d", number);
    // The number is in the producer's own counting, and always 0 for managed memory.
    view->device = device_of_memory(t->data, VP_CUDA(number));
    return VP_OK;
}

static vp_status read_tensor(const DLTensor *t, vp_view *view, vp_error *err) {
    if (t->ndim < 0 || t->ndim > VP_MAX_DIMS)
        return fail(err, VP_ERR_USAGE, "a tensor can have 0 to %d axes, not %d", VP_MAX_DIMS,
                    t->ndim);
    if (t->ndim && !t->shape)
        return fail(err, VP_ERR_USAGE, "the tensor has axes but no shape");
    if (t->dtype.lanes != 1 || t->dtype.code == kDLOpaqueHandle ||
        t->dtype.code > kDLFloat8_e8m0fnu)
        return fail(err, VP_ERR_USAGE,
                    "vp does not support the DLPack type with code %d, %d bits and %d lanes",
                    t->dtype.code, t->dtype.bits, t->dtype.lanes);
    *view = vp_tensor_view(VP_DTYPE(t->dtype.code, t->dtype.bits), t->ndim, t->shape);
    if (t->strides)
        memcpy(view->strides, t->strides, (size_t)t->ndim * sizeof *t->strides);
    if (t->byte_offset > (uint64_t)MAX_ITEM_BYTES)
        return fail(err, VP_ERR_USAGE, "the tensor's byte offset is too large");
    view->data = t->data ? (char *)t->data + t->byte_offset : NULL;
    return read_device(t, view, err);
}

static vp_status import(heap *h, const DLTensor *t, uint32_t flags, vp_release_fn release,
                        void *user, vp_stream stream, vp_item **out, vp_error *err) {
    vp_view view;
    vp_status status = read_tensor(t, &view, err);
    if (status != VP_OK) {
        release(user);
        return status;
    }
    view.flags = layout_is_broadcast(&view) ? VP_VIEW_READ_ONLY : flags;
    bool is_pinned = device_type(t) == kDLCUDAHost;
    vp_item *item;
    VP_TRY(host_wrap_item(h, &view, release, user, stream, &item, err));
    // A copy from a GPU may still be on its way there.
    int32_t pinned_by =
        is_pinned && stream != VP_NO_STREAM ? device_of_memory(view.data, VP_CPU) : VP_CPU;
    if (pinned_by != VP_CPU)
        status = host_has_written(item, pinned_by, stream, err);
    if (status == VP_OK)
        *out = item;
    else
        vp_item_release(item);
    return status;
}

static void delete_theirs(void *user) {
    DLManagedTensorVersioned *tensor = user;
    if (tensor->deleter)
        tensor->deleter(tensor);
}

static void delete_theirs_legacy(void *user) {
    DLManagedTensor *tensor = user;
    if (tensor->deleter)
        tensor->deleter(tensor);
}

vp_status dlpack_import(heap *h, DLManagedTensorVersioned *tensor, vp_stream stream, vp_item **out,
                        vp_error *err) {
    uint32_t major = tensor->version.major;
    if (major != DLPACK_MAJOR_VERSION) {
        delete_theirs(tensor);
        return fail(err, VP_ERR_USAGE, "the tensor is of DLPack version %u; vp takes version %d",
                    major, DLPACK_MAJOR_VERSION);
    }
    uint32_t flags = tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY ? VP_VIEW_READ_ONLY : 0;
    return import(h, &tensor->dl_tensor, flags, delete_theirs, tensor, stream, out, err);
}

vp_status dlpack_import_legacy(heap *h, DLManagedTensor *tensor, vp_stream stream, vp_item **out,
                               vp_error *err) {
    return import(h, &tensor->dl_tensor, 0, delete_theirs_legacy, tensor, stream, out, err);
}

typedef struct exported {
    DLManagedTensorVersioned versioned;
    DLManagedTensor legacy;
    vp_item *item;
    int64_t shape[VP_MAX_DIMS]; // the consumer's own, in case it changes them
    int64_t strides[VP_MAX_DIMS];
} exported;

static void delete_ours(exported *e) {
    item_release(e->item);
    free(e);
}

static void delete_versioned(DLManagedTensorVersioned *self) { delete_ours(self->manager_ctx); }
static void delete_legacy(DLManagedTensor *self) { delete_ours(self->manager_ctx); }

static vp_status export_item(vp_item *item, vp_stream stream, exported **out, vp_error *err) {
    exported *e = calloc(1, sizeof *e);
    if (!e)
        return no_memory(err);
    vp_status status = vp_item_as_tensor(item, stream, &e->item, err);
    if (status == VP_OK)
        status = vp_item_take(e->item, VP_READ_WRITE, stream, err);
    if (status != VP_OK) {
        delete_ours(e);
        return status;
    }

    if (item_device(e->item))
        e->item->buffer->root->is_exported = true;
    const vp_view *view = &e->item->view;
    memcpy(e->shape, view->shape, sizeof e->shape);
    memcpy(e->strides, view->strides, sizeof e->strides);
    DLTensor tensor = {
        .data = vp_elements(view) ? view->data : NULL,
        .device = {view->device == VP_CPU ? kDLCPU : kDLCUDA, MAX(view->device - 1, 0)},
        .ndim = view->ndim,
        .dtype = {(uint8_t)view->dtype, (uint8_t)(view->dtype >> 8), 1},
        .shape = e->shape,
        .strides = e->strides,
    };
    e->legacy = (DLManagedTensor){tensor, e, delete_legacy};
    e->versioned = (DLManagedTensorVersioned){
        .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
        .manager_ctx = e,
        .deleter = delete_versioned,
        .flags = e->item->buffer == item->buffer ? 0 : DLPACK_FLAG_BITMASK_IS_COPIED,
        .dl_tensor = tensor,
    };
    *out = e;
    return VP_OK;
}

vp_status vp_dlpack_export(vp_item *item, vp_stream stream, DLManagedTensorVersioned **out,
                           vp_error *err) {
    exported *e;
    VP_TRY(export_item(item, stream, &e, err));
    *out = &e->versioned;
    return VP_OK;
}

vp_status vp_dlpack_export_legacy(vp_item *item, vp_stream stream, DLManagedTensor **out,
                                  vp_error *err) {
    exported *e;
    VP_TRY(export_item(item, stream, &e, err));
    *out = &e->legacy;
    return VP_OK;
}
