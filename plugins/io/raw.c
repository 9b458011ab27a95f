// An item's samples, with nothing around them.
#include "format.h"

static int write_plane(sink *out, const vp_view *picture, int32_t plane) {
    const char *rows = picture->planes[plane];
    int64_t row_bytes = vp_plane_row_bytes(picture, plane);
    int64_t height = vp_plane_height(picture, plane);
    if (picture->pitches[plane] == row_bytes)
        return sink_write(out, rows, row_bytes * height);
    int error = 0;
    for (int64_t y = 0; y < height && !error; y++)
        error = sink_write(out, rows + y * picture->pitches[plane], row_bytes);
    return error;
}

static vp_status add(vp_call *call, document *file, const vp_view *item) {
    if (item->kind != VP_PICTURE) {
        int64_t bytes = vp_elements(item) * vp_dtype_bytes(item->dtype);
        return written(call, file, sink_write(file->out, item->data, bytes));
    }
    for (int32_t plane = 0; plane < vp_plane_count(item->format); plane++)
        VP_TRY(written(call, file, write_plane(file->out, item, plane)));
    return VP_OK;
}

const format raw_format = {.add = add};
