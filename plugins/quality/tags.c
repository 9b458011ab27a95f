#include "tags.h"

#include <stdbool.h>
#include <stdio.h>

// Each of these gives one value for all the code points of ITU-T H.273 that count as alike, and 0
// for a picture that does not say. Encoders often lose a tag and keep the samples.

static bool is_grey(const vp_view *p) { return vp_format_layout(p->format) == VP_LAYOUT_GRAY; }

// Limited range is the one that YUV has without saying so.
static int range_of(const vp_view *p) {
    return p->range || is_grey(p) ? p->range : VP_RANGE_LIMITED;
}

static int matrix_of(const vp_view *p) {
    const int bt470 = 5;
    if (is_grey(p))
        return 0;
    return p->matrix == bt470 ? VP_MATRIX_BT601 : p->matrix;
}

// The curves and gamuts of SDR displays are close, and are retagged freely without a conversion.
static int transfer_of(const vp_view *p) {
    bool is_linear_or_log = p->transfer >= 8 && p->transfer <= 10;
    bool is_sdr = p->transfer && p->transfer < VP_TRANSFER_PQ && !is_linear_or_log;
    return is_sdr ? VP_TRANSFER_BT709 : p->transfer;
}

static int primaries_of(const vp_view *p) {
    bool is_narrow = p->primaries && p->primaries < VP_PRIMARIES_BT2020;
    return is_narrow ? VP_PRIMARIES_BT709 : p->primaries;
}

#define NAMES 19

static const struct {
    const char *name;
    int (*of)(const vp_view *p);
    const char *values[NAMES];
} tags[] = {
    {"transfer",
     transfer_of,
     {[VP_TRANSFER_BT709] = "SDR", [VP_TRANSFER_PQ] = "PQ", [VP_TRANSFER_HLG] = "HLG"}},
    {"gamut", primaries_of, {[VP_PRIMARIES_BT709] = "BT.709", [VP_PRIMARIES_BT2020] = "BT.2020"}},
    {"range", range_of, {[VP_RANGE_LIMITED] = "limited", [VP_RANGE_FULL] = "full"}},
    {"matrix",
     matrix_of,
     {[VP_MATRIX_BT709] = "BT.709", [VP_MATRIX_BT601] = "BT.601", [VP_MATRIX_BT2020] = "BT.2020"}},
};

static const char *name_of(const char *const names[NAMES], int value, char spare[32]) {
    if (value < NAMES && names[value])
        return names[value];
    snprintf(spare, 32, "number %d of H.273", value);
    return spare;
}

vp_status check_tags(const vp_view *reference, const vp_view *distorted, vp_error *why) {
    for (size_t i = 0; i < sizeof tags / sizeof *tags; i++) {
        int x = tags[i].of(reference);
        int y = tags[i].of(distorted);
        char spare[2][32];
        if (x && y && x != y)
            return vp_error_set(why, VP_ERR_INPUT,
                                "the reference's %s is %s but the distorted picture's %s; convert "
                                "one first, or if a tag is wrong, set ignore_tags (for vp score, "
                                "--ignore-tags)",
                                tags[i].name, name_of(tags[i].values, x, spare[0]),
                                name_of(tags[i].values, y, spare[1]));
    }
    return VP_OK;
}
