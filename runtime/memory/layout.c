#include "layout.h"

#include "fail.h"
#include "sized.h"
#include "vec.h"

#include <inttypes.h>
#include <string.h>
#include <vp_abi/runtime.h>

static bool multiply(int64_t *product, int64_t factor) {
    return !__builtin_mul_overflow(*product, factor, product) && *product <= MAX_ITEM_BYTES;
}

static vp_status check_tensor(const vp_view *view, vp_error *err) {
    int64_t bytes = vp_dtype_bytes(view->dtype);
    if (view->dtype >> 16 || bytes == 0 || (view->dtype >> 8) % 8 != 0 || (bytes & (bytes - 1)))
        return fail(err, VP_ERR_USAGE, "elements must be of 8, 16, 32, 64 or 128 bits, not %u",
                    view->dtype >> 8);
    if (view->ndim < 0 || view->ndim > VP_MAX_DIMS)
        return fail(err, VP_ERR_USAGE, "a tensor can have 0 to %d axes, not %d", VP_MAX_DIMS,
                    view->ndim);
    if (view->kind == VP_BYTES && (view->dtype != VP_U8 || view->ndim != 1))
        return fail(err, VP_ERR_USAGE, "bytes must be laid out as one axis of uint8");
    for (int32_t i = 0; i < view->ndim; i++) {
        if (view->shape[i] < 0)
            return fail(err, VP_ERR_USAGE, "axis %d has the negative size %" PRId64, i,
                        view->shape[i]);
        if (!multiply(&bytes, MAX(view->shape[i], 1)))
            return fail(err, VP_ERR_USAGE, "%s is larger than the limit of %s",
                        layout_describe(view).chars, text_bytes(MAX_ITEM_BYTES).chars);
    }
    return VP_OK;
}

static vp_status check_picture(const vp_view *view, vp_error *err) {
    uint32_t layout = vp_format_layout(view->format);
    int32_t depth = vp_format_depth(view->format);
    int32_t max_shift = layout == VP_LAYOUT_YUV || layout == VP_LAYOUT_NV ? 2 : 0;
    if (layout < VP_LAYOUT_GRAY || layout > VP_LAYOUT_BGRA || depth < 8 || depth > 16 ||
        vp_format_shift_x(view->format) > max_shift ||
        vp_format_shift_y(view->format) > max_shift || view->format >= 2 * VP_FORMAT_HIGH_BITS)
        return fail(err, VP_ERR_USAGE, "%#x is not a pixel format", view->format);
    if (MIN(view->width, view->height) < 1 || MAX(view->width, view->height) > VP_MAX_PICTURE_SIDE)
        return fail(err, VP_ERR_USAGE, "a picture's sides must be from 1 to %d, not %dx%d",
                    VP_MAX_PICTURE_SIDE, view->width, view->height);
    return VP_OK;
}

vp_status layout_read(vp_view *out, const vp_view *theirs, vp_error *err) {
    if (!theirs || sized_size(theirs) < offsetof(vp_view, pitches))
        return fail(err, VP_ERR_USAGE, "a vp_view is missing, or its size is not set");
    if (sized_size(theirs) == sizeof *out)
        layout_copy(out, theirs);
    else
        sized_read(out, sizeof *out, theirs);
    out->kind = out->kind ? out->kind : VP_TENSOR;
    if (out->flags & ~(VP_VIEW_READ_ONLY | VP_VIEW_TEXT))
        return fail(err, VP_ERR_USAGE, "a view's flags %#x are not known to this runtime",
                    out->flags);
    out->flags &= VP_VIEW_READ_ONLY | (out->kind == VP_BYTES ? VP_VIEW_TEXT : 0);
    if (out->kind == VP_PICTURE) {
        memset(&out->dtype, 0, PICTURE_FIELDS - offsetof(vp_view, dtype));
        return check_picture(out, err);
    }
    if (out->kind != VP_TENSOR && out->kind != VP_BYTES)
        return fail(err, VP_ERR_USAGE, "%u is not a kind of item", out->kind);
    memset(&out->format, 0,
           offsetof(vp_view, planes) - PICTURE_FIELDS); // in pieces, as in layout_copy
    memset((void *)out->planes, 0, sizeof out->planes);
    memset(out->pitches, 0, sizeof out->pitches);
    return check_tensor(out, err);
}

static vp_status check_planes(const vp_view *view, vp_error *err) {
    for (int32_t p = 0; p < vp_plane_count(view->format); p++) {
        int64_t pitch = view->pitches[p];
        if (!view->planes[p] || pitch < vp_plane_row_bytes(view, p) || pitch > INT32_MAX)
            return fail(err, VP_ERR_USAGE,
                        "plane %d needs memory and a pitch from %" PRId64 " to %d, not %" PRId64, p,
                        vp_plane_row_bytes(view, p), INT32_MAX, pitch);
        if (((uintptr_t)view->planes[p] | (uintptr_t)pitch) % vp_sample_bytes(view->format))
            return fail(err, VP_ERR_USAGE, "plane %d is not aligned to its 16-bit samples", p);
    }
    return VP_OK;
}

bool layout_is_broadcast(const vp_view *view) {
    for (int32_t i = 0; i < view->ndim; i++)
        if (view->shape[i] > 1 && view->strides[i] == 0)
            return vp_elements(view) > 0;
    return false;
}

vp_status layout_check_memory(vp_view *view, vp_error *err) {
    if (view->kind == VP_PICTURE)
        return check_planes(view, err);
    if (vp_elements(view) == 0) {
        layout_pack(view);
        return VP_OK;
    }
    int64_t element = vp_dtype_bytes(view->dtype);
    if (!view->data)
        return fail(err, VP_ERR_USAGE, "%s has no memory", layout_describe(view).chars);
    if ((uintptr_t)view->data % (uintptr_t)MIN(element, 8) && (view->dtype & 255) != 5)
        return fail(err, VP_ERR_USAGE, "the data of %s is not aligned to its elements; copy it",
                    layout_describe(view).chars);
    for (int32_t i = 0; i < view->ndim; i++) {
        int64_t reach = view->strides[i];
        if (view->shape[i] > 1 &&
            (!multiply(&reach, element * view->shape[i]) || reach < -MAX_ITEM_BYTES))
            return fail(err, VP_ERR_USAGE, "the stride of axis %d, %" PRId64 ", is too large", i,
                        view->strides[i]);
    }
    if (layout_is_broadcast(view) && !(view->flags & VP_VIEW_READ_ONLY))
        return fail(err, VP_ERR_USAGE,
                    "%s has a stride of 0; set the strides, as vp_tensor_view does, or to repeat "
                    "elements VP_VIEW_READ_ONLY",
                    layout_describe(view).chars);
    // The stride of an axis of one element is arbitrary; give it the dense value.
    for (int32_t i = view->ndim - 1; i >= 0; i--)
        if (view->shape[i] == 1)
            view->strides[i] = i + 1 < view->ndim ? view->strides[i + 1] * view->shape[i + 1] : 1;
    return VP_OK;
}

int64_t layout_pack(vp_view *view) {
    if (view->kind == VP_PICTURE) {
        for (int32_t p = 0; p < VP_MAX_PLANES; p++)
            view->pitches[p] = p < vp_plane_count(view->format) ? vp_plane_row_bytes(view, p) : 0;
    }
    int64_t stride = 1;
    for (int32_t i = view->ndim - 1; i >= 0; i--) {
        view->strides[i] = stride;
        stride *= MAX(view->shape[i], 1);
    }
    return layout_bytes(view);
}

void layout_place(vp_view *view, void *memory) {
    if (view->kind != VP_PICTURE) {
        view->data = memory;
        return;
    }
    char *next = memory;
    for (int32_t p = 0; p < VP_MAX_PLANES; p++) {
        view->planes[p] = view->pitches[p] ? next : NULL;
        next += view->pitches[p] * vp_plane_height(view, p);
    }
}

// Of a picture's plane, or of a whole tensor.
static void part_extent(const vp_view *view, int32_t plane, uintptr_t *low, uintptr_t *high) {
    *low = *high = 0;
    if (view->kind == VP_PICTURE) {
        *low = (uintptr_t)view->planes[plane];
        *high = *low + (uintptr_t)(view->pitches[plane] * (vp_plane_height(view, plane) - 1) +
                                   vp_plane_row_bytes(view, plane));
    } else if (vp_elements(view) > 0) {
        int64_t element = vp_dtype_bytes(view->dtype);
        *low = (uintptr_t)view->data;
        *high = *low + (uintptr_t)element;
        for (int32_t i = 0; i < view->ndim; i++) {
            int64_t reach = (view->shape[i] - 1) * view->strides[i] * element;
            *(reach < 0 ? low : high) += (uintptr_t)reach;
        }
    }
}

static int32_t parts(const vp_view *view) {
    return view->kind == VP_PICTURE ? vp_plane_count(view->format) : 1;
}

void layout_extent(const vp_view *view, uintptr_t *low, uintptr_t *high) {
    part_extent(view, 0, low, high);
    for (int32_t p = 1; p < parts(view); p++) {
        uintptr_t plane_low, plane_high; // NOLINT(readability-isolate-declaration)
        part_extent(view, p, &plane_low, &plane_high);
        *low = MIN(*low, plane_low);
        *high = MAX(*high, plane_high);
    }
}

// Plane by plane, since anything may lie between a picture's planes.
bool layout_overlaps(const vp_view *a, const vp_view *b) {
    uintptr_t a_low, a_high, b_low, b_high; // NOLINT(readability-isolate-declaration)
    for (int32_t p = 0; p < parts(a); p++) {
        part_extent(a, p, &a_low, &a_high);
        for (int32_t q = 0; q < parts(b); q++) {
            part_extent(b, q, &b_low, &b_high);
            if (a_low < b_high && b_low < a_high)
                return true;
        }
    }
    return false;
}

int64_t layout_bytes(const vp_view *view) {
    return view->kind == VP_PICTURE ? vp_picture_bytes(view)
                                    : vp_elements(view) * vp_dtype_bytes(view->dtype);
}

void *layout_start(const vp_view *view) {
    return view->kind == VP_PICTURE ? view->planes[0] : view->data;
}

bool layout_is_dense(const vp_view *view) {
    if (view->kind == VP_PICTURE) {
        uintptr_t next = (uintptr_t)view->planes[0];
        for (int32_t p = 0; p < vp_plane_count(view->format); p++) {
            if ((uintptr_t)view->planes[p] != next ||
                view->pitches[p] != vp_plane_row_bytes(view, p))
                return false;
            next += (uintptr_t)(view->pitches[p] * vp_plane_height(view, p));
        }
        return true;
    }
    int64_t stride = 1;
    for (int32_t i = view->ndim - 1; i >= 0; i--) {
        if (view->strides[i] != stride)
            return false;
        stride *= MAX(view->shape[i], 1);
    }
    return true;
}

bool layout_matches(const vp_view *a, const vp_view *b) {
    if (a->kind == VP_PICTURE || b->kind == VP_PICTURE)
        return a->format == b->format && a->width == b->width && a->height == b->height;
    return a->dtype == b->dtype && a->ndim == b->ndim &&
           memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape) == 0;
}

text layout_describe(const vp_view *view) {
    text out = {0};
    if (view->kind == VP_PICTURE) {
        text_add(&out, "a %dx%d %s picture", view->width, view->height,
                 vp_format_name(view->format));
    } else if (view->kind == VP_BYTES) {
        text_add(&out, "%" PRId64 " bytes%s", view->shape[0],
                 view->flags & VP_VIEW_TEXT ? " of text" : "");
    } else {
        const char *dtype = vp_dtype_name(view->dtype);
        text_add(&out, "%s %s tensor of shape (", *dtype == 'i' ? "an" : "a", dtype);
        for (int32_t i = 0; i < view->ndim; i++)
            text_add(&out, i ? ", %" PRId64 : "%" PRId64, view->shape[i]);
        text_add(&out, view->ndim == 1 ? ",)" : ")");
    }
    return out;
}
