#include "frames.h"

#include "tags.h"

#include <stdlib.h>

// A picture, or a tensor as one or more pictures.
typedef struct clip {
    vp_view first;
    bool has_tags;
    bool has_axis;
    int64_t frames;
    int64_t frame_bytes;
} clip;

#define REFUSE(why, ...) vp_error_set(why, VP_ERR_INPUT, __VA_ARGS__)

// The inverse of vp_as_tensor_view, with an optional leading axis.
static bool find_pictures(const vp_view *tensor, uint32_t format, clip *out) {
    int32_t shifts = vp_format_shift_x(format) + vp_format_shift_y(format);
    bool stacked = shifts > 0 || vp_format_layout(format) == VP_LAYOUT_NV;
    int32_t axes = !stacked && vp_plane_count(format) == 3 ? 3 : 2;
    if (tensor->ndim != axes && tensor->ndim != axes + 1)
        return false;
    int64_t width = tensor->shape[tensor->ndim - 1];
    int64_t rows = tensor->shape[tensor->ndim - 2];
    if (width < 1 || width > VP_MAX_PICTURE_SIDE || rows < 1 || rows > 3 * VP_MAX_PICTURE_SIDE)
        return false;
    int64_t height = stacked ? (rows << shifts) / ((1 << shifts) + 2) : rows;
    *out = (clip){.first = vp_picture_view(format, (int32_t)width, (int32_t)height),
                  .has_axis = tensor->ndim > axes};
    out->frames = out->has_axis ? tensor->shape[0] : 1;
    if (height < 1 || height > VP_MAX_PICTURE_SIDE || out->frames < 1)
        return false;
    for (int32_t i = 0; i < vp_plane_count(format); i++) {
        out->first.planes[i] = (uint8_t *)tensor->data + out->frame_bytes;
        out->first.pitches[i] = vp_plane_row_bytes(&out->first, i);
        out->frame_bytes += out->first.pitches[i] * vp_plane_height(&out->first, i);
    }
    return out->frame_bytes * out->frames == vp_elements(tensor) * vp_sample_bytes(format);
}

static vp_status describe(const vp_view *view, uint32_t format, clip *out, vp_error *why) {
    if (view->kind == VP_PICTURE)
        format = view->format;
    else if (!format && view->ndim == 2 && view->dtype == VP_U8)
        format = VP_GRAY;
    if (vp_format_layout(format) > VP_LAYOUT_NV)
        return REFUSE(why,
                      "cannot score %s; convert it first, as image.convert format=yuv444p does",
                      vp->format_name(format));
    if (view->kind == VP_PICTURE) {
        *out = (clip){.first = *view, .has_tags = true, .frames = 1};
        return VP_OK;
    }
    if (view->dtype != VP_U8 && view->dtype != VP_U16)
        return REFUSE(why, "got a tensor of %s; samples must be uint8 or uint16",
                      vp->dtype_name(view->dtype));
    if (!format)
        return REFUSE(why, "say what the tensor holds with format, such as gray, gray10le or "
                           "yuv420p; only uint8 of shape (H, W) goes without");
    if (vp_dtype_bytes(view->dtype) != vp_sample_bytes(format))
        return REFUSE(why, "a tensor of %s cannot hold %s; check format",
                      vp->dtype_name(view->dtype), vp->format_name(format));
    if (!find_pictures(view, format, out))
        return REFUSE(why,
                      "the tensor's shape does not fit %s; gray is ([N,] H, W), 4:2:0 is "
                      "([N,] H * 1.5, W) and 4:4:4 is ([N,] 3, H, W), with sides from 1 to 65536",
                      vp->format_name(format));
    return VP_OK;
}

static int32_t components(const clip *c) { return vp_plane_count(c->first.format) > 1 ? 3 : 1; }

static plane_view plane_of(const clip *c, int64_t index, int32_t component) {
    const vp_view *v = &c->first;
    int32_t at = lesser(component, vp_plane_count(v->format) - 1);
    int32_t bytes = vp_sample_bytes(v->format);
    int32_t depth = vp_format_depth(v->format);
    // Like libvmaf, leave out the half-covered chroma samples of an odd size.
    return (plane_view){
        .data = (uint8_t *)v->planes[at] + index * c->frame_bytes + (component - at) * bytes,
        .pitch = v->pitches[at],
        .width = greater(v->width >> (component ? vp_format_shift_x(v->format) : 0), 1),
        .height = greater(v->height >> (component ? vp_format_shift_y(v->format) : 0), 1),
        .bytes = (uint8_t)bytes,
        .step = (uint8_t)vp_plane_channels(v->format, at),
        .shift = (uint8_t)(v->format & VP_FORMAT_HIGH_BITS ? 0 : 16 - depth),
        .depth = (uint8_t)depth,
    };
}

static bool same_size(plane_view a, plane_view b) {
    return a.width == b.width && a.height == b.height;
}

static vp_status describe_row(vp_call *call, int32_t row, const demands *asked, clip pair[2],
                              vp_error *why) {
    for (int32_t port = REFERENCE; port <= DISTORTED; port++)
        VP_TRY(describe(vp->input(call, port, row), asked->format, &pair[port], why));
    const vp_view *x = &pair[REFERENCE].first;
    const vp_view *y = &pair[DISTORTED].first;
    if (x->width != y->width || x->height != y->height)
        return REFUSE(why,
                      "the reference is %dx%d but the distorted picture %dx%d; scale it with "
                      "image.resize size=%d,%d",
                      x->width, x->height, y->width, y->height, x->height, x->width);
    if (lesser(x->width, x->height) < asked->least_side)
        return REFUSE(why, "%dx%d is too small; both sides must be at least %d", x->width,
                      x->height, asked->least_side);
    if (pair[REFERENCE].frames != pair[DISTORTED].frames)
        return REFUSE(why,
                      "the reference has %lld frames but the distorted clip %lld; cut both alike",
                      (long long)pair[REFERENCE].frames, (long long)pair[DISTORTED].frames);
    if (asked->chroma && components(&pair[REFERENCE]) == 3 && components(&pair[DISTORTED]) == 3 &&
        !same_size(plane_of(&pair[REFERENCE], 0, 1), plane_of(&pair[DISTORTED], 0, 1)))
        return REFUSE(why, "the reference is %s but the distorted picture %s; use image.convert",
                      vp->format_name(x->format), vp->format_name(y->format));
    bool has_tags = pair[REFERENCE].has_tags && pair[DISTORTED].has_tags;
    return has_tags && !asked->ignore_tags ? check_tags(x, y, why) : VP_OK;
}

// The luma of the reference in a neighbouring row, if motion can be measured against it.
static plane_view neighbour(vp_call *call, int32_t row, uint32_t format, plane_view own) {
    const vp_view *view = vp->input(call, REFERENCE, row);
    clip other = {0};
    if (view && describe(view, format, &other, NULL) == VP_OK && !other.has_axis &&
        same_size(plane_of(&other, 0, 0), own))
        return plane_of(&other, 0, 0);
    return (plane_view){0};
}

static frame frame_of(vp_call *call, int32_t row, uint32_t format, const clip pair[2], int64_t i) {
    const clip *reference = &pair[REFERENCE];
    frame f = {.row = row, .in_clip = reference->has_axis};
    f.planes = lesser(components(reference), components(&pair[DISTORTED]));
    for (int32_t component = 0; component < f.planes; component++) {
        f.reference[component] = plane_of(reference, i, component);
        f.distorted[component] = plane_of(&pair[DISTORTED], i, component);
    }
    for (int32_t port = REFERENCE; port <= DISTORTED; port++) {
        plane_view luma = plane_of(&pair[port], i, 0);
        f.may_overflow[port] = !pair[port].has_tags && luma.bytes == 2 && luma.shift > 0;
    }
    if (!f.in_clip) {
        f.before = neighbour(call, row - 1, format, f.reference[0]);
        f.after = neighbour(call, row + 1, format, f.reference[0]);
    }
    if (i > 0)
        f.before = plane_of(reference, i - 1, 0);
    if (i + 1 < reference->frames)
        f.after = plane_of(reference, i + 1, 0);
    return f;
}

// The runtime's message has only the reference's properties.
static void reject(vp_call *call, int32_t row, const vp_error *why) {
    const char *path = vp_string_or(vp->prop(vp->input(call, DISTORTED, row)->item, "path"), NULL);
    if (path)
        vp->reject(call, row, "for '%.300s', %s", path, why->message);
    else
        vp->reject(call, row, "%s", why->message);
}

void reject_overflow(vp_call *call, const frame *f, int port, uint32_t format) {
    int32_t depth = vp_format_depth(format);
    vp_error why;
    REFUSE(&why,
           "the %s tensor has values above %d, the most that %s holds; name its real format, such "
           "as p010le or gray16le, or if its samples are in the high bits, shift them right by %d",
           port == REFERENCE ? "reference" : "distorted", (1 << depth) - 1, vp->format_name(format),
           16 - depth);
    reject(call, f->row, &why);
}

vp_status list_frames(vp_call *call, int32_t rows, const demands *asked, frame **frames,
                      int64_t *count) {
    int64_t room = 0;
    for (int32_t row = 0; row < rows; row++) {
        clip pair[2] = {0};
        vp_error why;
        if (describe_row(call, row, asked, pair, &why) != VP_OK) {
            reject(call, row, &why);
            continue;
        }
        if (*count + pair->frames > room) {
            room = 2 * room + rows + pair->frames;
            frame *grown = reallocarray(*frames, room, sizeof *grown);
            if (!grown)
                return vp_no_memory(call);
            *frames = grown;
        }
        for (int64_t i = 0; i < pair->frames; i++, ++*count) {
            frame *f = &(*frames)[*count];
            *f = frame_of(call, row, asked->format, pair, i);
            f->follows = f->before.data && *count > 0 && f[-1].row >= row - 1;
        }
    }
    return VP_OK;
}
