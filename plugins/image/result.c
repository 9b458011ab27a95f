#include "result.h"

#include "colour.h"

#include <stdlib.h>

// Whether the result depends on what the input's samples mean.
static bool converts_colour(const settings *s, const form *in) {
    return s->format && (model_of(s->format) != model_of(in->format) || s->to_matrix ||
                         s->to_range || tone_effect(s, in) != EFFECT_NONE);
}

bool read_image(const settings *s, const vp_view *view, image *out, problem *why) {
    if (!describe_image(view, s->input_format, s->input_layout, out, why) ||
        !has_integer_samples(out, why))
        return false;
    form *f = &out->form;
    // Ignoring it would hand over a result in another format than the user meant to ask for.
    if (s->operation != OP_CONVERT && s->input_format && s->input_format != f->format &&
        s->input_format != s->format)
        return refuse(why,
                      "format says what a bare tensor holds, but this is a %s picture: to choose "
                      "the result's, use %s",
                      vp->format_name(f->format),
                      s->operation == OP_PREPROCESS ? "channels=rgb or bgr" : "image.convert");
    if (s->matrix)
        f->matrix = s->matrix;
    if (s->range)
        f->range = s->range;
    if (s->transfer)
        f->transfer = s->transfer;
    if (!converts_colour(s, f))
        return true;
    if (out->is_tensor && model_of(f->format) == MODEL_YUV && !(f->matrix && f->range))
        return refuse(why,
                      "a bare %s tensor has no colour tags: give matrix (bt601, bt709 or "
                      "bt2020) and range (limited or full)",
                      vp->format_name(f->format));
    return has_known_matrix(f, why);
}

int32_t tone_effect(const settings *s, const form *in) {
    if (s->tonemap && in->transfer == VP_TRANSFER_PQ)
        return EFFECT_PQ;
    return s->tonemap && in->transfer == VP_TRANSFER_HLG ? EFFECT_HLG : EFFECT_NONE;
}

static void convert_tags(const settings *s, const form *in, form *out) {
    int32_t model = model_of(out->format);
    bool is_yuv = model == MODEL_YUV;
    if (model != model_of(in->format)) {
        // Grey keeps the matrix that weighs its luma.
        bool was_yuv = model_of(in->format) == MODEL_YUV;
        out->matrix = (int16_t)(is_yuv ? VP_MATRIX_BT601 : 0);
        if (model == MODEL_GRAY && was_yuv)
            out->matrix = in->matrix;
        out->range = is_yuv ? VP_RANGE_LIMITED : VP_RANGE_FULL;
        out->siting = is_yuv ? VP_SITING_LEFT : 0;
    }
    if (tone_effect(s, in) != EFFECT_NONE) {
        out->transfer = VP_TRANSFER_BT709;
        out->primaries = VP_PRIMARIES_BT709;
        out->matrix = (int16_t)(model == MODEL_RGB ? 0 : VP_MATRIX_BT709);
    }
    if (s->to_matrix)
        out->matrix = s->to_matrix;
    if (s->to_range)
        out->range = s->to_range;
}

image describe_result(const settings *s, const image *in, const placement *p) {
    image out = *in;
    form *f = &out.form;
    f->width = p->x.total;
    f->height = p->y.total;
    if (makes_pixels_square(s))
        f->aspect_num = f->aspect_den = 0;
    if (!s->format)
        return out;
    f->format = s->format;
    f->dtype = s->dtype ? s->dtype : vp_sample_dtype(s->format);
    convert_tags(s, &in->form, f);
    out.is_tensor = s->operation == OP_PREPROCESS || in->is_batch;
    out.has_channel_axis = channels_of(f->format) > 1;
    out.channels_first = s->layout == LAYOUT_CHW || vp_plane_count(f->format) == 3;
    return out;
}

// A number from an earlier operator's record, for one frame.
static double recorded(const vp_view *in, const char *name, int64_t frame, double fallback) {
    const vp_value *value = vp->prop(in->item, name);
    if (value && value->type == VP_FLOAT)
        return value->f;
    if (value && value->type == (VP_FLOAT | VP_LIST) && frame < value->count)
        return ((const double *)value->list)[frame];
    return fallback;
}

// Continues the input's record, so that a chain of operators maps back to where it began.
static void map_span(const vp_view *in, const char *const names[2], const span *s, int64_t frame,
                     double *scale, double *offset) {
    double factor = (double)s->resized / s->box_length;
    double origin = (recorded(in, names[1], frame, 0) - s->box_start) * factor - s->skip;
    *scale = recorded(in, names[0], frame, 1) * (s->flip ? -factor : factor);
    *offset = s->pad + (s->flip ? s->shown - origin : origin);
}

vp_status record_placement(vp_call *call, const vp_view *in, const vp_view *out,
                           const placement *placements, int64_t count) {
    static const char *const names[] = {"scale_x", "offset_x", "scale_y", "offset_y"};
    const vp_value *earlier = vp->prop(in->item, names[0]);
    int64_t frames = earlier && earlier->type & VP_LIST && count == 1 ? earlier->count : count;
    double single[4];
    double *numbers = frames > 1 ? malloc(sizeof single * (size_t)frames) : single;
    if (!numbers)
        return vp_no_memory(call);
    frames = frames > 1 ? frames : 1;
    for (int64_t i = 0; i < frames; i++) {
        const placement *p = &placements[count > 1 ? i : 0];
        map_span(in, names, &p->x, i, &numbers[i], &numbers[frames + i]);
        map_span(in, names + 2, &p->y, i, &numbers[2 * frames + i], &numbers[3 * frames + i]);
    }
    vp_status status = VP_OK;
    for (int64_t i = 0; i < 4 && status == VP_OK; i++)
        status = vp_set_prop(call, out,
                             frames > 1 ? vp_list(names[i], VP_FLOAT, numbers + i * frames, frames)
                                        : vp_float(names[i], numbers[i]));
    if (numbers != single)
        free(numbers);
    return status;
}
