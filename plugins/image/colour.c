#include "colour.h"

#define MATRIX_YCGCO 8

affine compose(const affine *second, const affine *first) {
    affine out = {0};
    for (int32_t row = 0; row < MAX_CHANNELS; row++) {
        out.m[row][MAX_CHANNELS] = second->m[row][MAX_CHANNELS];
        for (int32_t k = 0; k < MAX_CHANNELS; k++)
            for (int32_t column = 0; column <= MAX_CHANNELS; column++)
                out.m[row][column] += second->m[row][k] * first->m[k][column];
    }
    return out;
}

typedef struct luma {
    double r, g, b;
} luma;

// The shares of R, G and B in luma, for the matrices of ITU-T H.273; all zero for any other.
static luma luma_of(const form *f) {
    switch (f->matrix) {
    case VP_MATRIX_BT709:
        return (luma){0.2126, 0.7152, 0.0722};
    case 0: // untagged
    case 2: // unspecified
    case 5: // BT.470 B and G
    case VP_MATRIX_BT601:
        return (luma){0.299, 0.587, 0.114};
    case 4: // FCC
        return (luma){0.30, 0.59, 0.11};
    case 7: // SMPTE 240M
        return (luma){0.212, 0.701, 0.087};
    case MATRIX_YCGCO:
        return (luma){0.25, 0.5, 0.25};
    case VP_MATRIX_BT2020:
        return (luma){0.2627, 0.6780, 0.0593};
    default:
        return (luma){0};
    }
}

bool has_known_matrix(const form *f, problem *why) {
    if (model_of(f->format) != MODEL_YUV || luma_of(f).g > 0)
        return true;
    return refuse(why,
                  "the picture's colour matrix, number %d of ITU-T H.273, is not supported: "
                  "if the tag is wrong, give matrix=bt601, bt709 or bt2020",
                  f->matrix);
}

// A component from 0 to 1, or chroma from -0.5 to 0.5, has the level `zero + span * value`.
typedef struct coding {
    double zero;
    double span;
} coding;

static coding coding_of(const form *f, int32_t component) {
    int32_t depth = vp_format_depth(f->format);
    double unit = 1 << (depth - 8);
    bool is_chroma = model_of(f->format) == MODEL_YUV && component > 0;
    if (!vp_is_full_range(f->format, f->range))
        return is_chroma ? (coding){128 * unit, 224 * unit} : (coding){16 * unit, 219 * unit};
    return (coding){is_chroma ? 128 * unit : 0, (1 << depth) - 1};
}

// A matrix that vp does not know is good for passing YUV through, so any will do for that.
static luma usable_luma(const form *f) {
    const form untagged = {0};
    return luma_of(luma_of(f).g > 0 ? f : &untagged);
}

static affine components_to_rgba(const form *f) {
    int32_t model = model_of(f->format);
    if (model == MODEL_RGB)
        return (affine){{{1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}}};
    if (model == MODEL_GRAY)
        return (affine){{{1}, {1}, {1}, {0, 0, 0, 1}}};
    if (f->matrix == MATRIX_YCGCO)
        return (affine){{{1, -1, 1}, {1, 1, 0}, {1, -1, -1}, {0, 0, 0, 1}}};
    luma k = usable_luma(f);
    double u = 2 * (1 - k.b);
    double v = 2 * (1 - k.r);
    return (affine){{{1, 0, v}, {1, -u * k.b / k.g, -v * k.r / k.g}, {1, u, 0}, {0, 0, 0, 1}}};
}

static affine rgba_to_components(const form *f) {
    if (model_of(f->format) == MODEL_RGB)
        return components_to_rgba(f);
    luma k = usable_luma(f);
    if (f->matrix == MATRIX_YCGCO)
        return (affine){{{k.r, k.g, k.b}, {-0.25, 0.5, -0.25}, {0.5, 0, -0.5}}};
    double u = 2 * (1 - k.b);
    double v = 2 * (1 - k.r);
    return (affine){{{k.r, k.g, k.b}, {-k.r / u, -k.g / u, 0.5}, {0.5, -k.g / v, -k.b / v}}};
}

affine levels_to_rgba(const form *f) {
    affine decode = {0};
    decode.m[3][MAX_CHANNELS] = 1; // opaque, unless there is a fourth channel
    for (int32_t channel = 0; channel < channels_of(f->format); channel++) {
        int32_t component = component_of(f->format, channel);
        coding c = coding_of(f, component);
        decode.m[component][channel] = 1 / c.span;
        decode.m[component][MAX_CHANNELS] = -c.zero / c.span;
    }
    affine to_rgba = components_to_rgba(f);
    return compose(&to_rgba, &decode);
}

affine rgba_to_levels(const form *f) {
    affine encode = {0};
    for (int32_t channel = 0; channel < channels_of(f->format); channel++) {
        int32_t component = component_of(f->format, channel);
        coding c = coding_of(f, component);
        encode.m[channel][component] = c.span;
        encode.m[channel][MAX_CHANNELS] = c.zero;
    }
    affine from_rgba = rgba_to_components(f);
    return compose(&encode, &from_rgba);
}

void primaries_to_bt709(const form *f, float out[3][3]) {
    static const float same[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    static const float display_p3[3][3] = {
        {1.22494F, -0.22494F, 0}, {-0.04206F, 1.04206F, 0}, {-0.01964F, -0.07864F, 1.09828F}};
    static const float bt2020[3][3] = {{1.66049F, -0.58764F, -0.07285F},
                                       {-0.12455F, 1.13290F, -0.00835F},
                                       {-0.01815F, -0.10058F, 1.11873F}};
    switch (f->primaries) {
    case VP_PRIMARIES_BT709:
    case 5: // 5 to 7 are those of standard definition, which are all but the same
    case 6:
    case 7:
        memcpy(out, same, sizeof same);
        break;
    case 11: // P3, with the white of cinema
    case 12:
        memcpy(out, display_p3, sizeof display_p3);
        break;
    default:
        memcpy(out, bt2020, sizeof bt2020);
    }
}
