// Pixel formats and colour tags.
#ifndef VP_ABI_PICTURE_H
#define VP_ABI_PICTURE_H

#include "view.h"

// A format is a set of fields, so that code can serve a family of formats without a table.
// Samples of 9 to 16 bits take two bytes, in the machine's order.
#define VP_LAYOUT_GRAY 1U // one plane
#define VP_LAYOUT_YUV 2U  // planes Y, U, V
#define VP_LAYOUT_NV 3U   // planes Y and interleaved UV
#define VP_LAYOUT_GBR 4U  // planes G, B, R
#define VP_LAYOUT_RGB 5U  // one plane of R, G, B
#define VP_LAYOUT_BGR 6U
#define VP_LAYOUT_RGBA 7U
#define VP_LAYOUT_BGRA 8U

// Chroma has 1 / 2^shift_x of the columns and 1 / 2^shift_y of the rows, rounded up.
#define VP_FORMAT(layout, depth, shift_x, shift_y)                                                 \
    ((uint32_t)(layout) | (uint32_t)(depth) << 8 | (uint32_t)(shift_x) << 16 |                     \
     (uint32_t)(shift_y) << 20)
#define VP_FORMAT_HIGH_BITS 0x1000000U // samples sit at the top of their 16 bits, as in p010le

#define VP_GRAY VP_FORMAT(VP_LAYOUT_GRAY, 8, 0, 0)
#define VP_YUV420P VP_FORMAT(VP_LAYOUT_YUV, 8, 1, 1)
#define VP_NV12 VP_FORMAT(VP_LAYOUT_NV, 8, 1, 1)
#define VP_P010 (VP_FORMAT(VP_LAYOUT_NV, 10, 1, 1) | VP_FORMAT_HIGH_BITS)
#define VP_RGB24 VP_FORMAT(VP_LAYOUT_RGB, 8, 0, 0)
#define VP_BGR24 VP_FORMAT(VP_LAYOUT_BGR, 8, 0, 0)

// Matrix, transfer and primaries hold the code points of ITU-T H.273, as FFmpeg's do, but for 0,
// which here means untagged. Untagged YUV is BT.601 in limited range.
#define VP_MATRIX_BT709 1
#define VP_MATRIX_BT601 6
#define VP_MATRIX_BT2020 9
#define VP_TRANSFER_BT709 1
#define VP_TRANSFER_PQ 16
#define VP_TRANSFER_HLG 18
#define VP_PRIMARIES_BT709 1
#define VP_PRIMARIES_BT2020 9
#define VP_RANGE_LIMITED 1
#define VP_RANGE_FULL 2

// Where a chroma sample lies among the luma samples that it covers. 0 is untagged.
#define VP_SITING_LEFT 1U
#define VP_SITING_CENTER 2U
#define VP_SITING_TOP_LEFT 3U
#define VP_SITING_TOP 4U
#define VP_SITING_BOTTOM_LEFT 5U
#define VP_SITING_BOTTOM 6U
#define VP_SITING_RIGHT 7U
#define VP_SITING_TOP_RIGHT 8U
#define VP_SITING_BOTTOM_RIGHT 9U

#define VP_MAX_PICTURE_SIDE 65536

static inline uint32_t vp_format_layout(uint32_t format) { return format & 255; }
static inline int32_t vp_format_depth(uint32_t format) { return (int32_t)(format >> 8 & 255); }
static inline int32_t vp_format_shift_x(uint32_t format) { return (int32_t)(format >> 16 & 15); }
static inline int32_t vp_format_shift_y(uint32_t format) { return (int32_t)(format >> 20 & 15); }
static inline int32_t vp_sample_bytes(uint32_t format) { return 1 + (vp_format_depth(format) > 8); }

static inline uint32_t vp_sample_dtype(uint32_t format) {
    return vp_sample_bytes(format) == 1 ? VP_U8 : VP_U16;
}

// As in FFmpeg, RGB always is, and untagged grey is but untagged YUV is not.
static inline int32_t vp_is_full_range(uint32_t format, int32_t range) {
    uint32_t layout = vp_format_layout(format);
    if (layout == VP_LAYOUT_YUV || layout == VP_LAYOUT_NV)
        return range == VP_RANGE_FULL;
    return layout != VP_LAYOUT_GRAY || range != VP_RANGE_LIMITED;
}

static inline int32_t vp_plane_count(uint32_t format) {
    uint32_t layout = vp_format_layout(format);
    if (layout == VP_LAYOUT_YUV || layout == VP_LAYOUT_GBR)
        return 3;
    return layout == VP_LAYOUT_NV ? 2 : 1;
}

// How many samples each position of a plane holds.
static inline int32_t vp_plane_channels(uint32_t format, int32_t plane) {
    uint32_t layout = vp_format_layout(format);
    if (layout >= VP_LAYOUT_RGB)
        return layout >= VP_LAYOUT_RGBA ? 4 : 3;
    return layout == VP_LAYOUT_NV && plane == 1 ? 2 : 1;
}

static inline int32_t vp_plane_width(const vp_view *picture, int32_t plane) {
    int32_t shift = plane ? vp_format_shift_x(picture->format) : 0;
    return (picture->width + (1 << shift) - 1) >> shift;
}

static inline int32_t vp_plane_height(const vp_view *picture, int32_t plane) {
    int32_t shift = plane ? vp_format_shift_y(picture->format) : 0;
    return (picture->height + (1 << shift) - 1) >> shift;
}

static inline int64_t vp_plane_row_bytes(const vp_view *picture, int32_t plane) {
    return (int64_t)vp_plane_width(picture, plane) * vp_plane_channels(picture->format, plane) *
           vp_sample_bytes(picture->format);
}

static inline void *vp_plane_row(const vp_view *picture, int32_t plane, int64_t y) {
    return (char *)picture->planes[plane] + y * picture->pitches[plane];
}

// What its samples take, without the gaps between rows.
static inline int64_t vp_picture_bytes(const vp_view *picture) {
    int64_t bytes = 0;
    for (int32_t plane = 0; plane < vp_plane_count(picture->format); plane++)
        bytes += vp_plane_row_bytes(picture, plane) * vp_plane_height(picture, plane);
    return bytes;
}

// Describes an untagged picture on the CPU. Set `planes` and `pitches` to wrap memory with it.
// For an output that keeps an input's colours, copy the input's view and change its size instead.
static inline vp_view vp_picture_view(uint32_t format, int32_t width, int32_t height) {
    vp_view view = vp_tensor_view(0, 0, NULL);
    view.kind = VP_PICTURE;
    view.format = format;
    view.width = width;
    view.height = height;
    return view;
}

// The dense tensor that an item is exported as, without memory. A picture becomes (H, W) if grey,
// (H, W, C) if packed, (3, H, W) if its planes are of one size, and else its planes back to back:
// (rows, W) where they fill whole rows, as 4:2:0 of even size does, or one axis.
static inline vp_view vp_as_tensor_view(const vp_view *view) {
    if (view->kind != VP_PICTURE)
        return vp_tensor_view(view->dtype, view->ndim, view->shape);
    uint32_t format = view->format;
    uint32_t dtype = vp_sample_dtype(format);
    int64_t samples = vp_picture_bytes(view) / vp_sample_bytes(format);
    int64_t packed[3] = {view->height, view->width, vp_plane_channels(format, 0)};
    int64_t planar[3] = {3, view->height, view->width};
    int64_t rows[2] = {samples / view->width, view->width};
    if (packed[2] > 1)
        return vp_tensor_view(dtype, 3, packed);
    if (vp_plane_count(format) == 3 && !vp_format_shift_x(format) && !vp_format_shift_y(format))
        return vp_tensor_view(dtype, 3, planar);
    return samples % view->width ? vp_tensor_view(dtype, 1, &samples)
                                 : vp_tensor_view(dtype, 2, rows);
}

#endif
