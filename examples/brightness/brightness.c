// A whole plugin. It links nothing:
//   cc -shared -fPIC -O2 -Iinclude examples/brightness/brightness.c -o libbrightness.so
//   vp run --plugin libbrightness.so video.read a.mp4 fps=1 ! brightness.measure ! io.write_table -
#include <vp_abi/plugin.h>

static double mean_luma(const vp_view *picture) {
    uint64_t sum = 0;
    for (int32_t y = 0; y < picture->height; y++) {
        const uint8_t *row = vp_plane_row(picture, 0, y);
        for (int32_t x = 0; x < picture->width; x++)
            sum += row[x];
    }
    return (double)sum / picture->width / picture->height;
}

// The runtime has brought each picture to the host and waited for whatever wrote it.
static vp_status measure(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *in = vp->input(call, 0, row);
        if (vp_format_depth(in->format) != 8 || vp_format_layout(in->format) > VP_LAYOUT_NV) {
            vp->reject(call, row, "%s has no 8-bit luma; use image.convert format=yuv420p first",
                       vp->format_name(in->format));
            continue;
        }
        const vp_view *out;
        VP_TRY(vp->emit(call, 0, row, in->item, &out));
        VP_TRY(vp_set_prop(call, out, vp_float("brightness", mean_luma(in))));
    }
    return VP_OK;
}

VP_PLUGIN(.name = "brightness", .version = "1.0",
          .operators = VP_OPERATORS(VP_OPERATOR(
                  .name = "measure", .help = "Adds the property `brightness`: the mean luma.",
                  .flags = VP_OP_CONCURRENT, .run = measure,
                  .inputs = VP_PORTS(VP_PORT(.name = "pictures", .kinds = VP_PICTURE)),
                  .outputs = VP_PORTS(VP_PORT(.name = "pictures", .kinds = VP_PICTURE)))));
