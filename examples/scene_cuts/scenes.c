// A temporal operator. It asks for a window of one frame, so it keeps no state, may run on many
// threads at once, and never compares one file's last frame with the next file's first.
//
//   vp run --plugin build/libscenes.so video.read film.mp4 ! scenes.cuts ! io.write_table cuts.csv
#include <vp_abi/plugin.h>

#include <stdlib.h>

enum { THRESHOLD };

// The first plane is luma, or else colours, whose change serves as well.
static int32_t sample_at(const vp_view *picture, int32_t y, int64_t x) {
    const void *line = vp_plane_row(picture, 0, y);
    if (vp_sample_bytes(picture->format) == 1)
        return ((const uint8_t *)line)[x];
    const int32_t sample = ((const uint16_t *)line)[x];
    const int32_t spare_bits = 16 - vp_format_depth(picture->format);
    return picture->format & VP_FORMAT_HIGH_BITS ? sample >> spare_bits : sample;
}

// The mean change of a sample, from 0 to 1.
static double difference(const vp_view *a, const vp_view *b) {
    if (a->format != b->format || a->width != b->width || a->height != b->height)
        return 1;
    const int64_t samples = (int64_t)a->width * vp_plane_channels(a->format, 0);
    int64_t sum = 0;
    for (int32_t y = 0; y < a->height; y++)
        for (int64_t x = 0; x < samples; x++)
            sum += abs(sample_at(a, y, x) - sample_at(b, y, x));
    const int32_t peak = (1 << vp_format_depth(a->format)) - 1;
    return sum ? (double)sum / (double)(samples * a->height) / peak : 0;
}

static vp_status cuts(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *frame = vp->input(call, 0, row);
        const vp_view *before = vp->input(call, 0, row - 1); // NULL at the start of a file
        const double change = before ? difference(before, frame) : 0;

        const vp_view *out;
        VP_TRY(vp->emit(call, 0, row, frame->item, &out));
        VP_TRY(vp_set_prop(call, out, vp_float("difference", change)));
        VP_TRY(vp_set_prop(call, out, vp_bool("cut", change > args->attrs[THRESHOLD]->f)));
    }
    return VP_OK;
}

static const vp_operator cuts_operator = {
    .size = sizeof(vp_operator),
    .name = "cuts",
    .help = "Marks the frames that start a new shot.",
    .flags = VP_OP_CONCURRENT,
    .window_before = 1,
    .inputs = VP_PORTS(VP_PORT(.name = "frames", .help = "Video.", .kinds = VP_PICTURE)),
    .outputs = VP_PORTS(VP_PORT(.name = "frames", .kinds = VP_PICTURE,
                                .help = "The same, with the properties `difference` and `cut`.")),
    .attrs = VP_ATTRS(VP_ATTR(.name = "threshold", .help = "The mean change that makes a cut.",
                              .type = VP_FLOAT, .default_value = "0.12", .min = 0, .max = 1)),
    .run = cuts,
};

VP_PLUGIN(.name = "scenes", .version = "1.0.0", .help = "Finds scene cuts.",
          .operators = VP_OPERATORS(&cuts_operator));
