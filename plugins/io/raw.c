// An item's samples, with nothing around them.
#include "format.h"

static vp_status write_plane(vp_call *call, sink *out, const vp_view *picture, int32_t plane) {
    const char *rows = picture->planes[plane];
    int64_t row_bytes = vp_plane_row_bytes(picture, plane);
    int64_t height = vp_plane_height(picture, plane);
    if (picture->pitches[plane] == row_bytes)
        return sink_write(call, out, rows, row_bytes * height);
    for (int64_t y = 0; y < height; y++)
        VP_TRY(sink_write(call, out, rows + y * picture->pitches[plane], row_bytes));
    return VP_OK;
}

static vp_status add(vp_call *call, document *file, const vp_view *item) {
    if (item->kind != VP_PICTURE)
        return sink_write(call, file->out, item->data,
                          vp_elements(item) * vp_dtype_bytes(item->dtype));
    for (int32_t plane = 0; plane < vp_plane_count(item->format); plane++)
        VP_TRY(write_plane(call, file->out, item, plane));
    return VP_OK;
}

const format raw_format = {.add = add};
