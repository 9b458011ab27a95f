// For hosts: making, reading and releasing items. Whoever gets an item through `out` releases it.
#ifndef VP_ABI_ITEM_H
#define VP_ABI_ITEM_H

#include "runtime.h"

// Allocates a dense, uninitialised item shaped `like` on `device`. [any-thread]
VP_EXPORT vp_status vp_item_create(vp_runtime *runtime, const vp_view *like, int32_t device,
                                   vp_item **out, vp_error *err);

// Makes an item of the host's memory, which is ready once the work now on `stream` is done.
// `release`, which may be NULL, runs after vp's last use has finished, on a host thread inside a
// vp call with no lock held; and also if this fails. [any-thread]
VP_EXPORT vp_status vp_item_wrap(vp_runtime *runtime, const vp_view *memory, vp_release_fn release,
                                 void *user, vp_stream stream, vp_item **out, vp_error *err);

// Makes an item that shares the data of `item` and starts with its properties. It is laid out as
// `part`, which must lie within that item's memory, or with NULL as the item is. [any-thread]
VP_EXPORT vp_status vp_item_slice(vp_item *item, const vp_view *part, vp_item **out, vp_error *err);

// [any-thread]
VP_EXPORT void vp_item_retain(vp_item *item);

// Never waits or fails. The memory is reused only behind its last use. [any-thread]
VP_EXPORT void vp_item_release(vp_item *item);

// The item's layout. Take the item before touching its data. [any-thread]
VP_EXPORT const vp_view *vp_item_view(const vp_item *item);

// Orders the host's own `access` after vp's. For host memory, and with VP_NO_STREAM, it waits for
// the work that touches the item; otherwise it makes `stream` wait. Writing to a read-only item is
// refused. [any-thread]
VP_EXPORT vp_status vp_item_take(vp_item *item, uint32_t access, vp_stream stream, vp_error *err);

// Ends a take of device memory: vp's later uses follow the work now on `stream`. Without it the
// memory is still reused safely, at the cost of a context-wide fence. [any-thread]
VP_EXPORT void vp_item_give_back(vp_item *item, uint32_t access, vp_stream stream);

// Copies the data between items of one shape, on any devices, with any strides or overlap.
// [any-thread]
VP_EXPORT vp_status vp_item_copy(vp_item *to, vp_item *from, vp_stream stream, vp_error *err);

// Makes a dense, writable copy on `device`, with the same properties. [any-thread]
VP_EXPORT vp_status vp_item_clone(vp_item *item, int32_t device, vp_stream stream, vp_item **out,
                                  vp_error *err);

// Makes one dense, writable tensor of `count` items of one shape and device, with a leading axis.
// Consecutive items of a batch are joined without a copy. Pictures become tensors as in
// vp_item_as_tensor. [any-thread]
VP_EXPORT vp_status vp_item_stack(vp_item *const *items, int32_t count, vp_stream stream,
                                  vp_item **out, vp_error *err);

// Gives the item as a dense, writable tensor, shaped as vp_as_tensor_view says. It is a copy only
// if it has to be. [any-thread]
VP_EXPORT vp_status vp_item_as_tensor(vp_item *item, vp_stream stream, vp_item **out,
                                      vp_error *err);

// A property, or NULL. Valid while the item lives and it is not replaced. [any-thread]
VP_EXPORT const vp_value *vp_item_prop(const vp_item *item, const char *name);

// The same by position, in the order first set; NULL past the last. [any-thread]
VP_EXPORT const vp_value *vp_item_prop_at(const vp_item *item, int32_t index);

// Copies a property onto the item. Pipelines that were fed the item keep what it had then.
// No other thread may be using the item. [one-at-a-time]
VP_EXPORT vp_status vp_item_set_prop(vp_item *item, const vp_value *value, vp_error *err);

#endif
