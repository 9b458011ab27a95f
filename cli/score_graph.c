// Builds the graph that brings each rendition to the reference's size and colours, and scores it.
#include "score_ladder.h"

#include <math.h>

#define TRIAL_FRAMES 64

typedef struct builder {
    const ladder *ladder;
    vp_graph *graph;
    vp_view wanted; // the reference's picture as it is compared, which is never RGB
    bool is_trial;  // no notes
    int64_t frames; // to read of each video
    // Those of the reference and of a rendition, or NULL for the first.
    const int64_t *indices[2];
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

static bool needs_colours(const video *v, const vp_view *wanted) {
    const vp_view *p = &v->picture;
    bool differ = is_full(p) != is_full(wanted) || needs_matrix(p, wanted);
    return is_rgb(p) || (differ && !v->ignore_tags);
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
    for (const video *v = l->videos; v < l->videos + l->count; v++) {
        if (!is_rgb(&v->picture)) {
            wanted.matrix = v->picture.matrix;
            wanted.range = is_full(&v->picture) ? VP_RANGE_FULL : VP_RANGE_LIMITED;
            break;
        }
    }
    return wanted;
}

bool score_tags_differ(const ladder *l, const video *v) {
    vp_view wanted = wanted_picture(l);
    return !is_rgb(&v->picture) && needs_colours(v, &wanted);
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
    const int64_t *indices = b->indices[v != l->videos];
    const vp_value attrs[] = {
        vp_list("path", VP_STRING, &v->path, 1),
        indices ? vp_list("indices", VP_INT, indices, b->frames) : vp_int("limit", b->frames),
    };
    return score_add(l, b->graph, "video.read", attrs, 2, NULL, 0, out);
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
    bool recolour = needs_colours(v, &b->wanted);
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

static vp_status add_thumbnails(const builder *b, const video *v) {
    const int64_t size[] = {THUMBNAIL_HEIGHT, THUMBNAIL_WIDTH};
    const vp_value attrs[] = {vp_list("size", VP_INT, size, 2), vp_string("filter", "bilinear")};
    vp_link link;
    VP_TRY(add_reader(b, v, &link));
    VP_TRY(add(b, "image.resize", attrs, 2, &link));
    VP_TRY(convert(b, v, VP_YUV420P, needs_colours(v, &b->wanted), &link));
    return vp_graph_output(b->graph, "thumbnail", link, b->ladder->err);
}

vp_status score_open_thumbnails(const ladder *l, const video *v, score_rows *out) {
    builder b = {.ladder = l, .wanted = wanted_picture(l), .is_trial = true, .frames = v->frames};
    VP_TRY(vp_graph_create(l->runtime, &b.graph, l->err));
    vp_status status = add_thumbnails(&b, v);
    if (status == VP_OK)
        status = score_open_rows(l, b.graph, v, out);
    vp_graph_destroy(b.graph);
    return status;
}

// The mean squared error of a scored item's planes, in levels of 8 bits.
static double mean_error(const vp_item *item) {
    static const char *const planes[] = {"psnr_y", "psnr_cb", "psnr_cr"};
    double sum = 0;
    int count = 0;
    for (int i = 0; i < 3; i++) {
        const vp_value *psnr = vp_item_prop(item, planes[i]);
        sum += psnr ? 255 * 255 * pow(10, -psnr->f / 10) : 0;
        count += psnr != NULL;
    }
    return sum / count;
}

// Measures the builder's frames twice: converted as the tags say, and as they are.
static vp_status run_trial(const builder *b, video v, bool *tags_are_wrong) {
    vp_link reference;
    VP_TRY(add_reference(b, &reference));
    VP_TRY(add_rendition(b, &v, reference, 1, 0));
    v.ignore_tags = true;
    VP_TRY(add_rendition(b, &v, reference, 1, 1));
    score_rows rows;
    VP_TRY(score_open_rows(b->ladder, b->graph, &v, &rows));
    double converted = 0;
    double as_they_are = 0;
    vp_item *row[2];
    vp_status status;
    while ((status = score_next_row(&rows, row)) == VP_OK && row[0]) {
        converted += mean_error(row[0]) / (double)b->frames;
        as_they_are += mean_error(row[1]) / (double)b->frames;
    }
    score_close_rows(&rows);
    // Converting adds a little rounding, which is no evidence.
    *tags_are_wrong = converted > 1.05 * as_they_are + 0.25;
    return status;
}

// Converting by a tag that is wrong would spoil the scores as much as ignoring one that is right.
vp_status score_test_tags(const ladder *l, video *v) {
    int64_t places[TRIAL_FRAMES];
    int64_t in_reference[TRIAL_FRAMES];
    builder trial = {.ladder = l,
                     .wanted = wanted_picture(l),
                     .is_trial = true,
                     .frames = l->frames < TRIAL_FRAMES ? l->frames : TRIAL_FRAMES,
                     .indices = {in_reference, places}};
    const vp_view *own = &v->picture;
    if (!score_tags_differ(l, v))
        return VP_OK;
    // Spread evenly, since black, a fade or a title can look the same both ways.
    for (int64_t i = 0; i < trial.frames; i++) {
        places[i] = (2 * i + 1) * l->frames / (2 * trial.frames);
        in_reference[i] = l->indices ? l->indices[places[i]] : places[i];
    }
    VP_TRY(vp_graph_create(l->runtime, &trial.graph, l->err));
    vp_status status = run_trial(&trial, *v, &v->ignore_tags);
    vp_graph_destroy(trial.graph);
    if (status != VP_OK || !v->ignore_tags)
        return status;

    if (!needs_matrix(own, &trial.wanted) && !(own->range && trial.wanted.range)) {
        score_note(l, "'%s' has no range tag, and its samples are in the %s range of '%s'",
                   own->range ? l->videos->path : v->path,
                   range_name(own->range ? own : &trial.wanted),
                   own->range ? v->path : l->videos->path);
        return VP_OK;
    }
    char tagged[64];
    char wanted[64];
    return vp_error_set(l->err, VP_ERR_INPUT,
                        "'%.350s' is tagged %s and '%.350s' %s, but their samples agree better "
                        "unconverted, so a tag is wrong; mend it, or give %s",
                        v->path, describe(tagged, own->format, own), l->videos->path,
                        describe(wanted, trial.wanted.format, &trial.wanted),
                        score_spell(l->request, "--ignore-tags", "ignore_tags=True"));
}

vp_status score_build(const ladder *l, vp_graph *graph) {
    const builder b = {.ladder = l,
                       .graph = graph,
                       .wanted = wanted_picture(l),
                       .frames = l->frames,
                       .indices = {l->indices}};
    vp_link reference;
    VP_TRY(add_reference(&b, &reference));
    VP_TRY(vp_graph_output(graph, "reference", reference, l->err));
    for (int32_t i = 1; i < l->count; i++)
        VP_TRY(add_rendition(&b, &l->videos[i], reference, l->has_vmaf ? 3 : 2, i));
    return VP_OK;
}
