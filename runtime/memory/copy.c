// Copies between items, whatever their devices and strides.
#include "fail.h"
#include "items.h"
#include "strided.h"
#include "timing.h"

#include <inttypes.h>
#include <string.h>

#ifdef VP_HAVE_CUDA
extern const unsigned char strided_kernels[];
#endif

// Adds an axis inside the others, merging it with the last where both sides run on unbroken.
static void add_axis(strided *copy, int64_t size, int64_t to_step, int64_t from_step) {
    int32_t last = copy->ndim - 1;
    if (size == 1)
        return;
    if (last >= 0 && copy->to_step[last] == size * to_step &&
        copy->from_step[last] == size * from_step)
        size *= copy->shape[last];
    else
        last = copy->ndim++;
    copy->shape[last] = size;
    copy->to_step[last] = to_step;
    copy->from_step[last] = from_step;
}

// Ends the axes with one of `bytes` consecutive bytes.
static void add_run(strided *copy, int64_t bytes) {
    add_axis(copy, bytes, 1, 1);
    int32_t last = copy->ndim - 1;
    if (last < 0 || copy->to_step[last] != 1 || copy->from_step[last] != 1) {
        last = copy->ndim++;
        copy->shape[last] = copy->to_step[last] = copy->from_step[last] = 1;
    }
}

// Describes a copy as one part, or as one for each plane, and returns how many.
static int32_t plan(const vp_view *to, const vp_view *from, strided parts[VP_MAX_PLANES]) {
    int32_t planes = vp_plane_count(to->format);
    if (to->kind == VP_PICTURE && !(layout_is_dense(to) && layout_is_dense(from))) {
        for (int32_t p = 0; p < planes; p++) {
            parts[p] = (strided){to->planes[p], from->planes[p], .unit = 1};
            add_axis(&parts[p], vp_plane_height(to, p), to->pitches[p], from->pitches[p]);
            add_run(&parts[p], vp_plane_row_bytes(to, p));
        }
        return planes;
    }
    int64_t element = to->kind == VP_PICTURE ? layout_bytes(to) : vp_dtype_bytes(to->dtype);
    *parts = (strided){layout_start(to), layout_start(from), .unit = 1};
    for (int32_t i = 0; i < to->ndim; i++)
        add_axis(parts, to->shape[i], to->strides[i] * element, from->strides[i] * element);
    add_run(parts, element);
    return layout_bytes(to) > 0;
}

// A constant size lets the compiler turn each memcpy into one move.
static inline void copy_runs(char *to, int64_t to_step, const char *from, int64_t from_step,
                             int64_t count, int64_t bytes) {
    for (int64_t i = 0; i < count; i++)
        memmove(to + i * to_step, from + i * from_step, (size_t)bytes);
}

static void copy_on_host(const strided *copy, int32_t axis, char *to, const char *from) {
    int64_t run = copy->shape[copy->ndim - 1];
    int64_t count = copy->shape[axis];
    int64_t to_step = copy->to_step[axis];
    int64_t from_step = copy->from_step[axis];
    if (copy->ndim == 1)
        memmove(to, from, (size_t)run);
    else if (axis < copy->ndim - 2)
        for (int64_t i = 0; i < count; i++)
            copy_on_host(copy, axis + 1, to + i * to_step, from + i * from_step);
    else if (run == 1)
        copy_runs(to, to_step, from, from_step, count, 1);
    else if (run == 2)
        copy_runs(to, to_step, from, from_step, count, 2);
    else if (run == 4)
        copy_runs(to, to_step, from, from_step, count, 4);
    else
        copy_runs(to, to_step, from, from_step, count, run);
}

static vp_status launch_copy(const site *at, strided copy, vp_error *err) {
#ifdef VP_HAVE_CUDA
    int32_t last = copy.ndim - 1;
    uint64_t bits = 16 | (uintptr_t)copy.to | (uintptr_t)copy.from | (uint64_t)copy.shape[last];
    int64_t count = copy.shape[last];
    for (int32_t i = 0; i < last; i++) {
        bits |= (uint64_t)copy.to_step[i] | (uint64_t)copy.from_step[i];
        count *= copy.shape[i];
    }
    copy.unit = (int32_t)(bits & -bits);
    copy.shape[last] /= copy.unit;
    copy.to_step[last] = copy.from_step[last] = copy.unit;
    vp_launch launch = {.image = strided_kernels,
                        .kernel = "vp_copy_strided",
                        .grid = {(uint32_t)MIN((count / copy.unit + 255) / 256, 1 << 20)},
                        .block = {256},
                        .params = &copy,
                        .params_bytes = sizeof copy};
    return device_launch(at->dev, at->lane.stream, &launch, err);
#else
    (void)at;
    (void)copy;
    return fail(err, VP_ERR_DEVICE,
                "vp was built without nvcc and cannot gather a strided tensor on a GPU; "
                "make the tensor contiguous first");
#endif
}

static vp_status copy_on_device(const site *at, const strided *copy, vp_error *err) {
    int64_t run = copy->shape[copy->ndim - 1];
    int64_t to_pitch = copy->to_step[0];
    int64_t from_pitch = copy->from_step[0];
    // The copy engines are slow on very short rows.
    bool is_rows = copy->ndim == 2 && run >= 32 && MIN(to_pitch, from_pitch) >= run &&
                   MAX(to_pitch, from_pitch) <= INT32_MAX;
    if (copy->ndim > 1 && !is_rows)
        return launch_copy(at, *copy, err);
    return device_copy_rows(at->dev, at->lane.stream, copy->to, to_pitch, copy->from, from_pitch,
                            run, is_rows ? copy->shape[0] : 1, err);
}

static const char *direction(const vp_item *to, const vp_item *from) {
    if (item_device(to) == item_device(from))
        return "copy";
    return item_device(to) ? "upload" : "download";
}

static void trace_copy(const vp_item *to, const vp_item *from, int64_t start) {
    text details = {0};
    text_add(&details, "\"from\":\"%p\",\"to\":\"%p\",\"bytes\":%" PRId64, (void *)item_order(from),
             (void *)item_order(to), layout_bytes(&to->view));
    trace_span(this_thread_track(), "copy", direction(to, from), start, now_ns(), details.chars);
}

// Both items are within reach of the site's device, or with no site, of the host.
static vp_status copy_directly(const site *at, vp_item *to, vp_item *from, vp_error *err) {
    strided parts[VP_MAX_PLANES];
    int32_t count = plan(&to->view, &from->view, parts);
    int64_t start = trace_is_on ? now_ns() : 0;
    vp_status status = VP_OK;
    if (at) {
        VP_TRY(order_begin(item_order(from), &at->lane, VP_READ, err));
        VP_TRY(order_begin(item_order(to), &at->lane, VP_WRITE, err));
        timing *t = start ? timing_begin(at->dev, at->lane.stream) : NULL;
        for (int32_t i = 0; i < count && status == VP_OK; i++)
            status = copy_on_device(at, &parts[i], err);
        timing_end(t, at->lane.stream, "copy", direction(to, from), NULL);
        point end = lane_stamp(&at->lane);
        order_end(item_order(from), end, VP_READ);
        order_end(item_order(to), end, VP_WRITE);
    } else {
        VP_TRY(order_sync(item_order(from), VP_READ, err));
        VP_TRY(order_sync(item_order(to), VP_WRITE, err));
        for (int32_t i = 0; i < count; i++)
            copy_on_host(&parts[i], 0, parts[i].to, parts[i].from);
    }
    if (start)
        trace_copy(to, from, start);
    return status;
}

// `at` itself if it is on `dev`, and otherwise `other`, opened there. Close `other` either way.
static vp_status site_on(const site *at, device *dev, site *other, const site **out,
                         vp_error *err) {
    bool is_there = at->dev == dev;
    *out = is_there ? at : other;
    VP_TRY(site_open(other, at->heap, is_there ? NULL : dev, NULL,
                     at->dev ? VP_NO_STREAM : at->host_stream, err));
    other->waiter = at->waiter;
    return VP_OK;
}

static bool reaches(const device *dev, const vp_item *item) {
    return item_device(item) == dev || item->buffer->root->origin == PINNED;
}

// The items match, and share no memory.
static vp_status copy_apart(const site *at, vp_item *to, vp_item *from, vp_error *err) {
    device *dev = item_device(from) ? item_device(from) : item_device(to);
    if (!dev)
        return copy_directly(NULL, to, from, err);

    site other;
    const site *there;
    VP_TRY(site_on(at, dev, &other, &there, err));
    vp_status status;
    if (reaches(dev, to) && reaches(dev, from)) {
        status = copy_directly(there, to, from, err);
    } else {
        // Going through pinned memory keeps the device's part asynchronous, and off memory that
        // the host will feel free to reuse.
        vp_item *staged = NULL;
        status = item_alloc(there, &from->view, PINNED, &staged, err);
        if (status == VP_OK)
            status = copy_apart(there, staged, from, err);
        if (item_device(to) != dev) {
            site_close(&other); // or its context would still be current
            there = at;
        }
        if (status == VP_OK)
            status = copy_apart(there, to, staged, err);
        item_release(staged);
    }
    site_close(&other);
    return status;
}

static vp_status clone_into(const site *at, vp_item *item, device *dev, origin from, vp_item **out,
                            vp_error *err) {
    site other;
    const site *there;
    VP_TRY(site_on(at, dev, &other, &there, err));
    vp_item *clone = NULL;
    vp_status status = item_alloc(there, &item->view, from, &clone, err);
    if (status == VP_OK)
        status = copy_apart(there, clone, item, err);
    site_close(&other);
    if (status != VP_OK) {
        item_release(clone);
        return status;
    }
    clone->props = props_share(item->props);
    *out = clone;
    return VP_OK;
}

vp_status item_clone_pinned(const site *at, vp_item *item, device *dev, vp_item **out,
                            vp_error *err) {
    return clone_into(at, item, dev, PINNED, out, err);
}

vp_status item_clone(const site *at, vp_item *item, device *dev, vp_item **out, vp_error *err) {
    if (!dev && item_device(item))
        return item_clone_pinned(at, item, item_device(item), out, err);
    return clone_into(at, item, dev, dev ? ON_DEVICE : PAGEABLE, out, err);
}

vp_status item_copy(const site *at, vp_item *to, vp_item *from, vp_error *err) {
    if (!layout_matches(&to->view, &from->view))
        return fail(err, VP_ERR_USAGE, "cannot copy %s into %s", layout_describe(&from->view).chars,
                    layout_describe(&to->view).chars);
    if (to->view.flags & VP_VIEW_READ_ONLY)
        return fail(err, VP_ERR_USAGE, "cannot copy into a read-only item");
    if (!layout_overlaps(&to->view, &from->view))
        return copy_apart(at, to, from, err);
    // A plain copy would read what it has just written.
    vp_item *clone;
    VP_TRY(item_clone(at, from, item_device(from), &clone, err));
    vp_status status = copy_apart(at, to, clone, err);
    item_release(clone);
    return status;
}
