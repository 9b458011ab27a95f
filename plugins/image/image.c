#include "image.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <vp_abi/plugin.h>

bool refuse(problem *why, const char *format, ...) {
    va_list args;
    va_start(args, format);
    (void)vsnprintf(why->text, sizeof why->text, format, args);
    va_end(args);
    return false;
}

int32_t model_of(uint32_t format) {
    uint32_t layout = vp_format_layout(format);
    if (layout == VP_LAYOUT_GRAY)
        return MODEL_GRAY;
    return layout <= VP_LAYOUT_NV ? MODEL_YUV : MODEL_RGB;
}

int32_t channels_of(uint32_t format) {
    return vp_plane_count(format) == 1 ? vp_plane_channels(format, 0) : 3;
}

int32_t planes_of(const form *f) {
    return f->planar ? channels_of(f->format) : vp_plane_count(f->format);
}

int32_t plane_channels(const form *f, int32_t plane) {
    return f->planar ? 1 : vp_plane_channels(f->format, plane);
}

int32_t component_of(uint32_t format, int32_t channel) {
    uint32_t layout = vp_format_layout(format);
    if (layout == VP_LAYOUT_GBR)
        return (channel + 1) % 3;
    bool is_reversed = layout == VP_LAYOUT_BGR || layout == VP_LAYOUT_BGRA;
    return is_reversed && channel < 3 ? 2 - channel : channel;
}

// Whether a tensor holds this format as its planes one below the other.
static bool is_stacked(uint32_t format) {
    return vp_format_layout(format) == VP_LAYOUT_NV || vp_format_shift_x(format) ||
           vp_format_shift_y(format);
}

// The rows of such a tensor, or 0 if the planes do not fill whole rows.
static int64_t stacked_rows(uint32_t format, int64_t width, int64_t height) {
    int64_t across = 1 << vp_format_shift_x(format);
    int64_t down = 1 << vp_format_shift_y(format);
    if (width % across || height % down || 2 * height / down % across)
        return 0;
    return height + 2 * height / down / across;
}

static bool refuse_shape(const vp_view *view, const char *remedy, problem *why) {
    char shape[VP_MAX_DIMS * 24] = "";
    int length = 0;
    for (int32_t i = 0; i < view->ndim; i++)
        length += snprintf(shape + length, sizeof shape - (size_t)length, "%s%" PRId64,
                           i ? ", " : "", view->shape[i]);
    return refuse(why, "a tensor of shape (%s) %s", shape, remedy);
}

static bool set_size(const vp_view *view, int64_t height, int64_t width, form *f, problem *why) {
    if (height < 1 || width < 1 || height > VP_MAX_PICTURE_SIDE || width > VP_MAX_PICTURE_SIDE)
        return refuse_shape(view, "is no image: each side must be from 1 to 65536", why);
    f->height = (int32_t)height;
    f->width = (int32_t)width;
    return true;
}

static bool describe_stacked(const vp_view *view, image *out, problem *why) {
    form *f = &out->form;
    if (view->ndim != 2 && view->ndim != 3)
        return refuse_shape(view, "cannot be subsampled YUV: expected ([N,] rows, W)", why);
    out->is_batch = view->ndim == 3;
    const int64_t *shape = view->shape + out->is_batch;
    const int64_t *strides = view->strides + out->is_batch;
    int32_t shift_x = vp_format_shift_x(f->format);
    int32_t shift_y = vp_format_shift_y(f->format);
    int64_t luma = 1 << (shift_x + shift_y);
    int64_t rows = shape[0] < INT32_MAX ? shape[0] : INT32_MAX;
    if (!set_size(view, rows * luma / (luma + 2), shape[1], f, why))
        return false;
    if (stacked_rows(f->format, f->width, f->height) != shape[0])
        return refuse_shape(view, "does not hold whole planes: 4:2:0 is (H * 1.5, W), H and W even",
                            why);

    int64_t bytes = vp_dtype_bytes(f->dtype);
    bool is_planar = vp_format_layout(f->format) == VP_LAYOUT_YUV;
    f->pitches[0] = strides[0] * bytes;
    out->planes[1] = out->planes[0] + f->height * f->pitches[0];
    if (is_planar) {
        f->pitches[1] = f->pitches[2] = (f->width >> shift_x) * bytes;
        out->planes[2] = out->planes[1] + (f->height >> shift_y) * f->pitches[1];
    } else {
        f->pitches[1] = shift_x == 1 ? f->pitches[0] : (2 * f->width >> shift_x) * bytes;
    }
    // A row of the tensor may hold two of chroma, which a gap after it would space unevenly.
    bool needs_dense = is_planar || shift_x != 1;
    out->is_scattered = strides[1] != 1 || (needs_dense && strides[0] != f->width);
    return true;
}

// Whether an axis of this length may be the channels of `format`.
static bool holds_channels(uint32_t format, int64_t length) {
    return format ? length == channels_of(format) : length == 1 || length == 3 || length == 4;
}

// Settles the layout of a tensor that has a channel axis.
static bool find_layout(const vp_view *view, uint32_t format, int32_t *layout, problem *why) {
    if (view->ndim != 3 && view->ndim != 4)
        return refuse_shape(view,
                            "is no image: expected ([N,] H, W, C) or ([N,] C, H, W); for "
                            "one without channels give its format, such as gray or nv12",
                            why);
    int64_t first = view->shape[view->ndim - 3];
    int64_t last = view->shape[view->ndim - 1];
    bool is_planar_format = format && vp_plane_count(format) == 3;
    bool chw = *layout != LAYOUT_HWC && holds_channels(format, first);
    bool hwc = *layout != LAYOUT_CHW && holds_channels(format, last) && !is_planar_format;
    if (chw && hwc && !format) {
        if (first == last && first != 1)
            return refuse_shape(view, "may be HWC or CHW: say which with input_layout", why);
        hwc = last == 3 || first != 3;
    }
    if (!chw && !hwc)
        return refuse_shape(view,
                            format ? "has no axis for its format's channels: check format "
                                     "and input_layout"
                                   : "has no axis of 1, 3 or 4 channels: give its "
                                     "format, such as gray or nv12",
                            why);
    *layout = hwc ? LAYOUT_HWC : LAYOUT_CHW;
    return true;
}

static bool describe_channels(const vp_view *view, int32_t layout, image *out, problem *why) {
    form *f = &out->form;
    int32_t last = view->ndim - 1;
    bool is_gray = f->format && model_of(f->format) == MODEL_GRAY;
    bool is_plain_batch = view->ndim == 3 && view->shape[2] != 1 && layout == LAYOUT_UNKNOWN;
    if (is_gray && (view->ndim == 2 || is_plain_batch))
        layout = LAYOUT_NO_CHANNELS;
    out->has_channel_axis = layout != LAYOUT_NO_CHANNELS;
    if (out->has_channel_axis && !find_layout(view, f->format, &layout, why))
        return false;
    bool hwc = out->has_channel_axis && layout == LAYOUT_HWC;
    int32_t x = last - hwc;
    int32_t c = hwc ? last : last - 2;
    int64_t channels = out->has_channel_axis ? view->shape[c] : 1;
    out->is_batch = view->ndim == 3 + out->has_channel_axis;
    if (!set_size(view, view->shape[x - 1], view->shape[x], f, why))
        return false;

    int64_t bytes = vp_dtype_bytes(f->dtype);
    if (!f->format) {
        const uint32_t layouts[] = {0, VP_LAYOUT_GRAY, 0, VP_LAYOUT_RGB, VP_LAYOUT_RGBA};
        f->format = VP_FORMAT(layouts[channels], 8 * bytes, 0, 0);
    }
    out->channels_first = !hwc;
    // The strides say where the channels lie, whatever the order of the axes.
    int64_t channel_stride = channels > 1 ? view->strides[c] : 1;
    bool is_packed = channel_stride == 1 && (view->strides[x] == channels || f->width == 1) &&
                     vp_plane_count(f->format) == 1;
    f->planar = !is_packed;
    out->is_scattered = f->planar && view->strides[x] != 1 && f->width > 1;
    for (int32_t i = 0; i < planes_of(f); i++) {
        out->planes[i] = (uint8_t *)view->data + i * channel_stride * bytes;
        f->pitches[i] = view->strides[x - 1] * bytes;
    }
    return true;
}

static void describe_picture(const vp_view *view, image *out) {
    bool is_sited = view->siting <= VP_SITING_BOTTOM_RIGHT;
    out->form = (form){.format = view->format,
                       .dtype = vp_sample_dtype(view->format),
                       .width = view->width,
                       .height = view->height,
                       .siting = is_sited ? (int32_t)view->siting : 0,
                       .aspect_num = view->aspect_num,
                       .aspect_den = view->aspect_den,
                       .matrix = view->matrix,
                       .range = view->range,
                       .transfer = view->transfer,
                       .primaries = view->primaries};
    for (int32_t i = 0; i < vp_plane_count(view->format); i++) {
        out->planes[i] = view->planes[i];
        out->form.pitches[i] = view->pitches[i];
    }
}

bool describe_image(const vp_view *view, uint32_t format, int32_t layout, image *out,
                    problem *why) {
    *out = (image){.frames = 1};
    if (view->kind == VP_PICTURE) {
        describe_picture(view, out);
        return true;
    }
    out->is_tensor = true;
    out->form.format = format;
    out->form.dtype = view->dtype;
    out->planes[0] = view->data;
    if (is_stacked(format) ? !describe_stacked(view, out, why)
                           : !describe_channels(view, layout, out, why))
        return false;
    if (out->is_batch) {
        out->frames = view->shape[0];
        out->frame_bytes = view->strides[0] * vp_dtype_bytes(view->dtype);
    }
    return true;
}

bool has_integer_samples(const image *in, problem *why) {
    const form *f = &in->form;
    if (f->dtype != VP_U8 && f->dtype != VP_U16)
        return refuse(why,
                      "got a tensor of %s: images must be uint8 or uint16, so convert it, "
                      "multiplying by 255 first if its values run from 0 to 1",
                      vp->dtype_name(f->dtype));
    if (f->dtype != vp_sample_dtype(f->format))
        return refuse(why, "got a tensor of %s, but %s needs %s", vp->dtype_name(f->dtype),
                      vp->format_name(f->format), vp->dtype_name(vp_sample_dtype(f->format)));
    return true;
}

bool view_for_image(const image *wanted, vp_view *out, problem *why) {
    const form *f = &wanted->form;
    if (!wanted->is_tensor) {
        *out = vp_picture_view(f->format, f->width, f->height);
        out->matrix = (uint8_t)f->matrix;
        out->range = (uint8_t)f->range;
        out->transfer = (uint8_t)f->transfer;
        out->primaries = (uint8_t)f->primaries;
        out->siting = (uint32_t)f->siting;
        out->aspect_num = f->aspect_num;
        out->aspect_den = f->aspect_den;
        return true;
    }
    int64_t shape[4];
    int32_t ndim = 0;
    int64_t rows = f->height;
    bool has_channels = wanted->has_channel_axis && !is_stacked(f->format);
    if (is_stacked(f->format))
        rows = stacked_rows(f->format, f->width, f->height);
    if (!rows)
        return refuse(why, "a %s tensor cannot be %d high and %d wide: choose even sides",
                      vp->format_name(f->format), f->height, f->width);
    if (wanted->is_batch)
        shape[ndim++] = wanted->frames;
    if (has_channels && wanted->channels_first)
        shape[ndim++] = channels_of(f->format);
    shape[ndim++] = rows;
    shape[ndim++] = f->width;
    if (has_channels && !wanted->channels_first)
        shape[ndim++] = channels_of(f->format);
    *out = vp_tensor_view(f->dtype, ndim, shape);
    return true;
}

void attach_image(image *wanted, const vp_view *view) {
    int32_t layout = wanted->channels_first ? LAYOUT_CHW : LAYOUT_HWC;
    if (!wanted->has_channel_axis)
        layout = LAYOUT_NO_CHANNELS;
    image found;
    problem impossible;
    describe_image(view, wanted->form.format, layout, &found, &impossible);
    wanted->form.planar = found.form.planar;
    wanted->frame_bytes = found.frame_bytes;
    for (int32_t i = 0; i < MAX_CHANNELS; i++) {
        wanted->planes[i] = found.planes[i];
        wanted->form.pitches[i] = found.form.pitches[i];
    }
}
