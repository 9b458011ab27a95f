#include "settings.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

typedef struct preset {
    int32_t size;
    int32_t fit;
    int32_t crop;
    int16_t filter;
    bool no_antialias;
    bool crop_rounds_to_even;
    double fill;
    double mean[3];
    double std[3];
} preset;

// In the order of PRESETS.
static const preset presets[] = {
    {.size = 224,
     .fit = FIT_CROP,
     .filter = FILTER_BICUBIC,
     .mean = {0.48145466, 0.4578275, 0.40821073},
     .std = {0.26862954, 0.26130258, 0.27577711}},
    {.size = 224,
     .fit = FIT_STRETCH,
     .filter = FILTER_BICUBIC,
     .mean = {0.5, 0.5, 0.5},
     .std = {0.5, 0.5, 0.5}},
    {.size = 256,
     .crop = 224,
     .filter = FILTER_BILINEAR,
     .crop_rounds_to_even = true,
     .mean = {0.485, 0.456, 0.406},
     .std = {0.229, 0.224, 0.225}},
    {.size = 256,
     .crop = 224,
     .filter = FILTER_BICUBIC,
     .mean = {0.485, 0.456, 0.406},
     .std = {0.229, 0.224, 0.225}},
    {.size = 640,
     .fit = FIT_LETTERBOX,
     .filter = FILTER_BILINEAR,
     .no_antialias = true,
     .fill = 114,
     .std = {1, 1, 1}},
};

static const preset no_preset = {.filter = FILTER_BICUBIC, .std = {1, 1, 1}};

typedef struct attributes {
    vp_call *call;
    const vp_value *const *values;
    int32_t count;
} attributes;

// NULL if the operator has no such attribute, or it has no value.
static const vp_value *find(const attributes *a, const char *name) {
    for (int32_t i = 0; i < a->count; i++)
        if (a->values[i]->type != VP_UNSET && strcmp(a->values[i]->name, name) == 0)
            return a->values[i];
    return NULL;
}

// The value of an integer or a bool, or the index of a choice.
static int64_t number(const attributes *a, const char *name, int64_t fallback) {
    const vp_value *value = find(a, name);
    return value ? value->i : fallback;
}

static int16_t matrix_named(const attributes *a, const char *name) {
    const int16_t codes[] = {0, VP_MATRIX_BT601, VP_MATRIX_BT709, VP_MATRIX_BT2020};
    return codes[1 + number(a, name, -1)];
}

static vp_status read_format(const attributes *a, const char *name, uint32_t *out) {
    const vp_value *value = find(a, name);
    if (!value)
        return VP_OK;
    *out = vp->format_from_name(value->s);
    if (!*out)
        return vp->fail(a->call, VP_ERR_USAGE,
                        "unknown %s '%s': use FFmpeg's name, such as rgb24, bgr24, rgba, gray, "
                        "gbrp, yuv420p, yuv420p10le, nv12 or p010le",
                        name, value->s);
    return VP_OK;
}

// Reads N or H,W.
static vp_status read_extent(const attributes *a, const char *name, extent *out) {
    const vp_value *value = find(a, name);
    if (!value)
        return VP_OK;
    if (value->count < 1)
        return vp->fail(a->call, VP_ERR_USAGE, "%s is empty: give N or H,W", name);
    const int64_t *sides = value->list;
    *out = (extent){.height = (int32_t)sides[0], .width = (int32_t)sides[value->count - 1]};
    return VP_OK;
}

// Reads one number for each of `count` places, or one for all.
static vp_status read_numbers(const attributes *a, const char *name, int64_t count, double *out) {
    const vp_value *value = find(a, name);
    if (!value)
        return VP_OK;
    if (value->count != 1 && value->count != count)
        return vp->fail(a->call, VP_ERR_USAGE, "%s has %d numbers: give 1 or %d", name,
                        (int)value->count, (int)count);
    const double *numbers = value->list;
    for (int64_t i = 0; i < count; i++) {
        out[i] = numbers[value->count == 1 ? 0 : i];
        if (!isfinite(out[i]))
            return vp->fail(a->call, VP_ERR_USAGE, "%s holds %g: give a finite number", name,
                            out[i]);
    }
    return VP_OK;
}

static vp_status read_input(const attributes *a, settings *s) {
    const int16_t transfers[] = {0, VP_TRANSFER_BT709, VP_TRANSFER_PQ, VP_TRANSFER_HLG};
    s->input_layout = (int32_t)(1 + number(a, "input_layout", -1));
    s->matrix = matrix_named(a, "matrix");
    s->range = (int16_t)(1 + number(a, "range", -1));
    s->transfer = transfers[1 + number(a, "transfer", -1)];
    return read_format(a, s->operation == OP_CONVERT ? "input_format" : "format", &s->input_format);
}

static vp_status read_random(const attributes *a, settings *s) {
    s->flip = vp_number_or(find(a, "flip"), 0);
    s->random_crop = find(a, "random_area") != NULL;
    s->is_seeded = find(a, "seed") != NULL;
    s->seed = (uint64_t)number(a, "seed", 0);
    if (is_random(s) && !s->is_seeded && getentropy(&s->seed, sizeof s->seed) != 0)
        return vp->fail(a->call, VP_ERR_USAGE, "the system gives no random numbers: give a seed");
    s->random_ratio[0] = 3.0 / 4;
    s->random_ratio[1] = 4.0 / 3;
    VP_TRY(read_numbers(a, "random_area", 2, s->random_area));
    VP_TRY(read_numbers(a, "random_ratio", 2, s->random_ratio));
    if (s->random_area[0] > s->random_area[1] || s->random_ratio[0] > s->random_ratio[1])
        return vp->fail(a->call, VP_ERR_USAGE,
                        "random_area and random_ratio are ranges: give the lower end first");
    if (!s->random_crop && find(a, "random_ratio"))
        return vp->fail(a->call, VP_ERR_USAGE, "random_ratio needs random_area, such as 0.08,1");
    if (!s->random_crop)
        return VP_OK;
    // The random box takes the place of the centre crop, and fills the result.
    if (s->crop.width && (find(a, "crop") || !find(a, "size")))
        s->size = s->crop;
    s->crop = (extent){0};
    s->fit = (int32_t)number(a, "fit", FIT_STRETCH);
    if (!s->size.width)
        return vp->fail(a->call, VP_ERR_USAGE, "random_area needs a size, such as size=224");
    return VP_OK;
}

static vp_status read_geometry(const attributes *a, const preset *p, settings *s) {
    const vp_value *size = find(a, "size");
    const vp_value *box_from = find(a, "box_from");
    s->box = find(a, "box");
    s->box_property = vp_string_or(box_from, NULL);
    s->size = (extent){p->size, p->size};
    s->size_is_one_number = !size || size->count == 1;
    s->fit = (int32_t)number(a, "fit", p->fit);
    s->crop = (extent){p->crop, p->crop};
    s->crop_rounds_to_even = p->crop_rounds_to_even;
    s->filter = (int16_t)number(a, "filter", p->filter);
    s->antialias = number(a, "antialias", !p->no_antialias);
    VP_TRY(read_extent(a, "size", s->operation == OP_CROP ? &s->crop : &s->size));
    VP_TRY(read_extent(a, "crop", &s->crop));
    VP_TRY(read_random(a, s));
    // Only a preset's own fit gives way to size=H,W, which is exact.
    if (!s->size_is_one_number && s->fit == FIT_CROP && !find(a, "fit"))
        s->fit = FIT_NONE;

    if (s->box && (s->box->count == 0 || s->box->count % 4))
        return vp->fail(a->call, VP_ERR_USAGE, "box has %d numbers: give left,top,right,bottom",
                        (int)s->box->count);
    if (s->box && box_from)
        return vp->fail(a->call, VP_ERR_USAGE, "give box or box_from, not both");
    if (s->operation == OP_CROP && !s->box && !box_from && !size)
        return vp->fail(a->call, VP_ERR_USAGE, "say what to keep: give size, box or box_from");
    if (s->fit != FIT_NONE && !s->size.width)
        return vp->fail(a->call, VP_ERR_USAGE, "fit needs a size, such as size=224");
    if (s->fit == FIT_LETTERBOX && s->crop.width) {
        if (find(a, "crop"))
            return vp->fail(a->call, VP_ERR_USAGE,
                            "a letterbox keeps the whole picture: leave out crop");
        s->size = size ? s->size : s->crop;
        s->crop = (extent){0};
    }
    return VP_OK;
}

static vp_status read_conversion(const attributes *a, settings *s) {
    s->to_matrix = matrix_named(a, "to_matrix");
    s->to_range = (int16_t)(1 + number(a, "to_range", -1));
    VP_TRY(read_format(a, "format", &s->format));
    if (model_of(s->format) == MODEL_RGB && (s->to_matrix || s->to_range == VP_RANGE_LIMITED))
        return vp->fail(a->call, VP_ERR_USAGE,
                        "%s has no matrix and is always in full range: to describe the input, "
                        "use matrix and range in place of to_matrix and to_range",
                        vp->format_name(s->format));
    return VP_OK;
}

static vp_status read_tensor(const attributes *a, settings *s) {
    s->format = number(a, "channels", 0) ? VP_BGR24 : VP_RGB24;
    s->dtype = vp->dtype_from_name(find(a, "dtype")->s);
    s->layout = (int32_t)(1 + number(a, "layout", 0));
    for (int32_t i = 0; i < 3; i++) {
        if (fabs(s->std[i]) < 1e-30)
            return vp->fail(a->call, VP_ERR_USAGE,
                            "std is zero, and values are divided by it: give 1 for no scaling");
        // Figures meant for values from 0 to 255 are above 50.
        if (fabs(s->mean[i]) > 16 || fabs(s->std[i]) > 16)
            return vp->fail(a->call, VP_ERR_USAGE,
                            "mean is %g and std %g, but they apply to values from 0 to 1: divide "
                            "both by 255",
                            s->mean[i], s->std[i]);
    }
    if (s->dtype == VP_U8 && (find(a, "mean") || find(a, "std")))
        return vp->fail(a->call, VP_ERR_USAGE,
                        "uint8 cannot hold normalised values: leave out mean and std, or choose a "
                        "float dtype");
    return VP_OK;
}

static vp_status read_result(const attributes *a, const preset *p, settings *s) {
    s->tonemap = number(a, "tonemap", false);
    for (int32_t i = 0; i < 3; i++) {
        s->fill[i] = p->fill;
        s->mean[i] = p->mean[i];
        s->std[i] = p->std[i];
    }
    VP_TRY(read_numbers(a, "fill", 3, s->fill));
    VP_TRY(read_numbers(a, "mean", 3, s->mean));
    VP_TRY(read_numbers(a, "std", 3, s->std));
    if (s->operation == OP_CONVERT)
        return read_conversion(a, s);
    return s->operation == OP_PREPROCESS ? read_tensor(a, s) : VP_OK;
}

vp_status read_settings(vp_call *call, const vp_args *args, int32_t operation, settings *out) {
    attributes a = {.call = call, .values = args->attrs, .count = args->attr_count};
    const vp_value *named = find(&a, "preset");
    const preset *p = named ? &presets[named->i] : &no_preset;
    *out = (settings){.operation = operation};
    VP_TRY(read_input(&a, out));
    VP_TRY(read_geometry(&a, p, out));
    return read_result(&a, p, out);
}
