// Builds the graph that brings each rendition to the reference's size and colours, and scores it.
#include "score_ladder.h"

#include <math.h>

#define TRIAL_FRAMES 16

typedef struct builder {
    const ladder *ladder;
    vp_graph *graph;
    vp_view wanted; // the reference's picture as it is compared, which is never RGB
    bool is_trial;  // a few frames, and no notes
} builder;

static bool is_rgb(const vp_view *p) { return vp_format_layout(p->format) > VP_LAYOUT_NV; }
static bool is_grey(const vp_view *p) { return vp_format_layout(p->format) == VP_LAYOUT_GRAY; }
static bool is_full(const vp_view *p) { return vp_is_full_range(p->format, p->range); }
static const char *range_name(const vp_view *p) { return is_full(p) ? "full" : "limited"; }

// As image.convert names it. NULL if it has no name there, or is untagged.
static const char *matrix_name(const vp_view *p) {
    static const char *const names[UINT8_MAX + 1] = {
        [VP_MATRIX_BT709] = "bt709",
        [VP_MATRIX_BT601] = "bt601",
        [5] = "bt601", // as BT.470 has it
        [VP_MATRIX_BT2020] = "bt2020",
    };
    return is_rgb(p) || is_grey(p) ? NULL : names[p->matrix];
}

// Encoders often lose this tag and keep the samples, so a missing one agrees with any.
static bool needs_matrix(const vp_view *p, const vp_view *wanted) {
    return !is_grey(p) && p->matrix && matrix_name(wanted) && matrix_name(p) != matrix_name(wanted);
}

static bool colours_differ(const vp_view *p, const vp_view *wanted) {
    return is_full(p) != is_full(wanted) || needs_matrix(p, wanted);
}

static uint32_t at_depth(const vp_view *p, int32_t depth) {
    return VP_FORMAT(is_grey(p) ? VP_LAYOUT_GRAY : VP_LAYOUT_YUV, depth,
                     vp_format_shift_x(p->format), vp_format_shift_y(p->format));
}

// RGB has to become the same YUV that the encoder made of it, which the first YUV file's tags name.
static vp_view wanted_picture(const ladder *l) {
    vp_view wanted = l->videos->picture;
    if (!is_rgb(&wanted))
        return wanted;
    wanted.format = at_depth(&wanted, vp_format_depth(wanted.format));
    wanted.matrix = wanted.range = 0;
    for (const video *v = l->videos; v < l->videos + l->request->path_count; v++) {
        if (!is_rgb(&v->picture)) {
            wanted.matrix = v->picture.matrix;
            wanted.range = is_full(&v->picture) ? VP_RANGE_FULL : VP_RANGE_LIMITED;
            break;
        }
    }
    return wanted;
}

static const char *describe(char text[64], uint32_t format, const vp_view *colours) {
    const char *matrix = matrix_name(colours);
    snprintf(text, 64, "%s (%s%s%s range)", vp_format_name(format), matrix ? matrix : "",
             matrix ? ", " : "", range_name(colours));
    return text;
}

static vp_status add(const builder *b, const char *name, const vp_value *attrs, int32_t count,
                     vp_link *link) {
    return score_add(b->ladder, b->graph, name, attrs, count, link, 1, link);
}

static vp_status add_reader(const builder *b, const video *v, vp_link *out) {
    const ladder *l = b->ladder;
    const vp_value attrs[] = {
        vp_list("path", VP_STRING, &v->path, 1),
        vp_int("limit", b->is_trial && l->frames > TRIAL_FRAMES ? TRIAL_FRAMES : l->frames),
        vp_float("fps", l->fps),
        vp_float("start", l->start),
    };
    return score_add(l, b->graph, "video.read", attrs, l->fps > 0 ? 4 : 2, NULL, 0, out);
}

// With `recolour` the result has the wanted range and matrix, and otherwise the video's own.
static vp_status convert(const builder *b, const video *v, uint32_t format, bool recolour,
                         vp_link *link) {
    const vp_view *own = &v->picture;
    char from[64];
    char to[64];
    if (!b->is_trial)
        score_note(b->ladder, "converting '%s' from %s to %s", v->path,
                   describe(from, own->format, own),
                   describe(to, format, recolour ? &b->wanted : own));
    const vp_value attrs[] = {vp_string("format", vp_format_name(format)),
                              vp_string("to_range", range_name(&b->wanted)),
                              vp_string("to_matrix", matrix_name(&b->wanted))};
    bool has_matrix = is_rgb(own) ? matrix_name(&b->wanted) != NULL : needs_matrix(own, &b->wanted);
    return add(b, "image.convert", attrs, recolour ? 2 + has_matrix : 1, link);
}

static vp_status add_reference(const builder *b, vp_link *out) {
    const video *v = b->ladder->videos;
    VP_TRY(add_reader(b, v, out));
    return is_rgb(&v->picture) ? convert(b, v, b->wanted.format, true, out) : VP_OK;
}

static vp_status match_size(const builder *b, const video *v, vp_link *link) {
    const vp_view *own = &v->picture;
    if (own->width == b->wanted.width && own->height == b->wanted.height)
        return VP_OK;
    if (!b->is_trial)
        score_note(b->ladder, "scaling '%s' from %dx%d to %dx%d (bicubic)", v->path, own->width,
                   own->height, b->wanted.width, b->wanted.height);
    const int64_t size[] = {b->wanted.height, b->wanted.width};
    const vp_value attrs[] = {vp_list("size", VP_INT, size, 2), vp_string("filter", "bicubic")};
    return add(b, "image.resize", attrs, 2, link);
}

// Gives the rendition the reference's colours and subsampling, and both the greater depth.
static vp_status match_format(const builder *b, const video *v, vp_link pair[2]) {
    const vp_view *own = &v->picture;
    int32_t own_depth = vp_format_depth(own->format);
    int32_t wanted_depth = vp_format_depth(b->wanted.format);
    int32_t depth = own_depth > wanted_depth ? own_depth : wanted_depth;
    uint32_t format = at_depth(is_grey(own) || is_grey(&b->wanted) ? own : &b->wanted, depth);
    bool recolour = is_rgb(own) || (!v->ignore_tags && colours_differ(own, &b->wanted));
    // The operators shift samples to the greater depth, which is exact only in limited range.
    bool rescale = !v->ignore_tags && is_full(&b->wanted);

    if (recolour || format != at_depth(own, depth) || (rescale && own_depth < depth))
        VP_TRY(convert(b, v, format, recolour, &pair[1]));
    else if (own_depth != wanted_depth && !b->is_trial)
        score_note(b->ladder, "'%s' has %d bits and the reference %d; comparing them at %d",
                   v->path, own_depth, wanted_depth, depth);
    if (!rescale || wanted_depth == depth)
        return VP_OK;
    const vp_value deeper = vp_string("format", vp_format_name(at_depth(&b->wanted, depth)));
    return add(b, "image.convert", &deeper, 1, &pair[0]);
}

// Outputs a rendition with the scores of the first `metrics` of PSNR, SSIM and VMAF.
static vp_status add_rendition(const builder *b, const video *v, vp_link reference, int32_t metrics,
                               int32_t number) {
    static const char *const names[] = {"quality.psnr", "quality.ssim", "quality.vmaf"};
    const score_request *request = b->ladder->request;
    vp_link pair[2] = {reference};
    VP_TRY(add_reader(b, v, &pair[1]));
    VP_TRY(match_size(b, v, &pair[1]));
    VP_TRY(match_format(b, v, pair));
    const vp_value attrs[] = {vp_bool("ignore_tags", v->ignore_tags),
                              vp_bool("transform", request->phone),
                              vp_list("model", VP_STRING, request->models, request->model_count)};
    const int32_t counts[] = {1, 1, request->model_count ? 3 : 2};
    for (int32_t i = 0; i < metrics; i++)
        VP_TRY(score_add(b->ladder, b->graph, names[i], attrs, counts[i], pair, 2, &pair[1]));
    char name[32];
    snprintf(name, sizeof name, "rendition%d", number);
    return vp_graph_output(b->graph, name, pair[1], b->ladder->err);
}

// The mean squared error of an output's planes, in levels of 8 bits.
static double mean_error(const vp_batch *batch, int32_t output) {
    static const char *const planes[] = {"psnr_y", "psnr_cb", "psnr_cr"};
    double sum = 0;
    int count = 0;
    for (int32_t row = 0; row < vp_batch_rows(batch); row++) {
        for (int i = 0; i < 3; i++) {
            const vp_value *psnr = vp_item_prop(vp_batch_items(batch, output)[row], planes[i]);
            sum += psnr ? 255 * 255 * pow(10, -psnr->f / 10) : 0;
            count += psnr != NULL;
        }
    }
    return sum / count;
}

// Measures the first frames twice: converted as the tags say, and as they are.
static vp_status run_trial(const builder *b, video v, bool *tags_are_wrong) {
    vp_link reference;
    VP_TRY(add_reference(b, &reference));
    VP_TRY(add_rendition(b, &v, reference, 1, 0));
    v.ignore_tags = true;
    VP_TRY(add_rendition(b, &v, reference, 1, 1));
    vp_batch *batch = NULL;
    VP_TRY(score_first_batch(b->ladder, b->graph, TRIAL_FRAMES, &v, &batch));
    // Converting adds a little rounding, which is no evidence.
    *tags_are_wrong = mean_error(batch, 0) > 1.05 * mean_error(batch, 1) + 0.25;
    vp_batch_release(batch);
    return VP_OK;
}

// Converting by a tag that is wrong would spoil the scores as much as ignoring one that is right.
static vp_status test_tags(const builder *b, video *v) {
    const ladder *l = b->ladder;
    const vp_view *own = &v->picture;
    if (v->ignore_tags || is_rgb(own) || !colours_differ(own, &b->wanted))
        return VP_OK;
    builder trial = {.ladder = l, .wanted = b->wanted, .is_trial = true};
    VP_TRY(vp_graph_create(l->runtime, &trial.graph, l->err));
    vp_status status = run_trial(&trial, *v, &v->ignore_tags);
    vp_graph_destroy(trial.graph);
    if (status != VP_OK || !v->ignore_tags)
        return status;

    if (!needs_matrix(own, &b->wanted) && !(own->range && b->wanted.range)) {
        score_note(l, "'%s' has no range tag, and its samples are in the %s range of '%s'",
                   own->range ? l->videos->path : v->path,
                   range_name(own->range ? own : &b->wanted),
                   own->range ? v->path : l->videos->path);
        return VP_OK;
    }
    char tagged[64];
    char wanted[64];
    return vp_error_set(l->err, VP_ERR_INPUT,
                        "'%.350s' is tagged %s and '%.350s' %s, but their samples agree better "
                        "unconverted, so a tag is wrong; mend it, or give %s",
                        v->path, describe(tagged, own->format, own), l->videos->path,
                        describe(wanted, b->wanted.format, &b->wanted),
                        score_spell(l->request, "--ignore-tags", "ignore_tags=True"));
}

vp_status score_build(ladder *l, vp_graph *graph) {
    const builder b = {.ladder = l, .graph = graph, .wanted = wanted_picture(l)};
    vp_link reference;
    VP_TRY(add_reference(&b, &reference));
    VP_TRY(vp_graph_output(graph, "reference", reference, l->err));
    for (int32_t i = 1; i < l->request->path_count; i++) {
        VP_TRY(test_tags(&b, &l->videos[i]));
        VP_TRY(add_rendition(&b, &l->videos[i], reference, l->has_vmaf ? 3 : 2, i));
    }
    return VP_OK;
}
