// Looks at the files, settles which frames to pair, and builds the graph that scores them.
#include "score.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

typedef struct video {
    const char *path;
    int64_t frames;
    double rate;
    int64_t size[2]; // height and width
    uint32_t format;
    int64_t stride;
    uint32_t matrix;
    bool full_range;
} video;

typedef struct ladder {
    const score_request *request;
    vp_runtime *runtime;
    vp_graph *graph;
    vp_error *err;
    video videos[1 + MAX_RENDITIONS];
    int64_t frames;
    double fps;                 // 0 unless frames are paired by time
    const char *matrix, *range; // that RGB is converted with
    bool has_vmaf;
    vp_value vmaf_attrs[2];
} ladder;

vp_status score_fail(vp_error *err, vp_status code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return err->code = code;
}

static void note(const ladder *l, const char *format, ...) VP_PRINTF(2);
static void note(const ladder *l, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (l->request->note)
        l->request->note(message);
}

// Adds an operator with up to three attributes that reads `inputs` links of `from`.
static vp_status add(const ladder *l, const char *name, const vp_value *attrs, int32_t count,
                     const vp_link *from, int32_t inputs, vp_link *out) {
    const vp_value *pointers[3];
    for (int32_t i = 0; i < count; i++)
        pointers[i] = &attrs[i];
    return vp_graph_add(l->graph, name, pointers, count, from, inputs, out, l->err);
}

static vp_status pull_first(const ladder *l, vp_graph *graph, const char *source, const char *path,
                            vp_batch **out) {
    const vp_value paths = vp_list("path", VP_STRING, &path, 1);
    const vp_value limit = vp_int("limit", 1); // or the reader would decode ahead
    const vp_value *attrs[] = {&paths, &limit};
    int32_t count = strcmp(source, "video.read") == 0 ? 2 : 1;
    vp_link link;
    VP_TRY(vp_graph_add(graph, source, attrs, count, NULL, 0, &link, l->err));
    VP_TRY(vp_graph_output(graph, "first", link, l->err));
    vp_pipeline_config config = {.size = sizeof config,
                                 .device = "cpu",
                                 .threads = 1,
                                 .batch_size = 1,
                                 .interrupted = l->request->interrupted};
    vp_pipeline *pipeline;
    VP_TRY(vp_pipeline_create(graph, &config, &pipeline, l->err));
    vp_status status = vp_pipeline_pull(pipeline, VP_FOREVER, VP_NO_STREAM, out, l->err);
    vp_pipeline_destroy(pipeline);
    return status == VP_END ? score_fail(l->err, VP_ERR_INPUT, "'%s' has no frames", path) : status;
}

// The first item that a source makes of a file, as a batch to release.
static vp_status first_item(const ladder *l, const char *source, const char *path, vp_batch **out) {
    vp_graph *graph;
    VP_TRY(vp_graph_create(l->runtime, &graph, l->err));
    vp_status status = pull_first(l, graph, source, path, out);
    vp_graph_destroy(graph);
    return status;
}

static vp_status probe(const ladder *l, const char *path, video *v) {
    struct stat file = {0};
    if (strcmp(path, "-") != 0 && stat(path, &file) != 0)
        return score_fail(l->err, VP_ERR_IO, "cannot open '%s': %s", path, strerror(errno));
    if (!S_ISREG(file.st_mode))
        return score_fail(l->err, VP_ERR_USAGE,
                          "'%s' is a folder or a pipe; name files, whose frames can be counted",
                          path);
    vp_batch *batch = NULL;
    VP_TRY(first_item(l, "video.probe", path, &batch));
    const vp_item *item = vp_batch_items(batch, 0)[0];
    *v = (video){
        .path = path,
        .frames = vp_item_prop(item, "frames")->i,
        .rate = vp_item_prop(item, "rate")->f,
        .size = {vp_item_prop(item, "height")->i, vp_item_prop(item, "width")->i},
        .format = vp_format_from_name(vp_item_prop(item, "format")->s),
        .stride = 1,
    };
    vp_batch_release(batch);
    return VP_OK;
}

// Containers round times, some to a millisecond, which shows in the rate of a short video.
static bool same_rate(const video *a, const video *b) {
    double seconds = fmin((double)a->frames / a->rate, (double)b->frames / b->rate);
    return !(fabs(a->rate / b->rate - 1) > 0.0002 + 0.002 / seconds);
}

// Renditions at a half or a third of the rate have dropped frames, so the others drop them too.
static void pair_by_time(ladder *l) {
    video *end = l->videos + l->request->path_count;
    double lowest = INFINITY;
    double seconds = INFINITY;
    for (video *v = l->videos; v < end; v++) {
        lowest = fmin(lowest, v->rate);
        seconds = fmin(seconds, (double)v->frames / v->rate);
    }
    for (video *v = l->videos; v < end; v++) {
        v->stride = llround(v->rate / lowest);
        l->frames = llround(fmin((double)l->frames, ceil((double)v->frames / (double)v->stride)));
        if (fabs(v->rate / lowest / (double)v->stride - 1) > 0.005)
            l->fps = lowest;
    }
    if (l->fps > 0)
        l->frames = llround(fmax(1, floor(seconds * lowest + 0.01)));
    note(l, "scoring the %" PRId64 " frames that all files share at %.5g a second", l->frames,
         lowest);
}

static vp_status choose_frames(ladder *l) {
    const video *reference = l->videos;
    bool counts_differ = false;
    bool rates_differ = false;
    l->frames = reference->frames;
    for (const video *v = reference + 1; v < reference + l->request->path_count; v++) {
        counts_differ |= v->frames != reference->frames;
        rates_differ |= !same_rate(v, reference);
        if ((counts_differ || rates_differ) && !l->request->common)
            return score_fail(l->err, VP_ERR_INPUT,
                              "'%.400s' has %" PRId64 " frames at %.5g a second, but '%.400s' has "
                              "%" PRId64 " at %.5g; --common scores the part that they share",
                              reference->path, reference->frames, reference->rate, v->path,
                              v->frames, v->rate);
        if (v->frames < l->frames)
            l->frames = v->frames;
    }
    if (counts_differ && rates_differ)
        pair_by_time(l);
    else if (counts_differ)
        note(l, "scoring the first %" PRId64 " frames, which all files share", l->frames);
    else if (rates_differ)
        note(l, "the rates differ but the lengths agree, so frames are paired in order");
    return VP_OK;
}

// Reads the models before any video, and finds out whether the default one is installed.
static vp_status check_models(ladder *l) {
    const score_request *request = l->request;
    l->vmaf_attrs[0] = vp_bool("transform", request->phone);
    l->vmaf_attrs[1] = vp_list("model", VP_STRING, request->models, request->model_count);
    const vp_value *attrs[] = {&l->vmaf_attrs[0], &l->vmaf_attrs[1]};
    vp_op *op = NULL;
    vp_status status = vp_op_create(l->runtime, "quality.vmaf", attrs, request->model_count ? 2 : 1,
                                    VP_CPU, &op, l->err);
    vp_op_destroy(op);
    l->has_vmaf = status == VP_OK;
    if (status != VP_ERR_IO || request->model_count || request->needs_vmaf || request->phone)
        return status;
    note(l, "no VMAF model is installed, so this gives PSNR and SSIM only; get vmaf_v0.6.1.json "
            "from https://github.com/Netflix/vmaf/tree/master/model and name it with --model");
    return VP_OK;
}

static vp_status add_reader(const ladder *l, const video *v, vp_link *out) {
    const vp_value attrs[] = {
        vp_list("path", VP_STRING, &v->path, 1),
        vp_int("limit", l->frames),
        l->fps > 0 ? vp_float("fps", l->fps) : vp_int("stride", v->stride),
    };
    return add(l, "video.read", attrs, 3, NULL, 0, out);
}

static bool is_rgb(const video *v) { return vp_format_layout(v->format) > VP_LAYOUT_NV; }

static vp_status read_tags(const ladder *l, video *v) {
    vp_batch *batch = NULL;
    VP_TRY(first_item(l, "video.read", v->path, &batch));
    const vp_view *tags = vp_item_view(vp_batch_items(batch, 0)[0]);
    v->matrix = tags->matrix;
    v->full_range = tags->range == VP_RANGE_FULL;
    vp_batch_release(batch);
    return VP_OK;
}

static const char *range_of(const video *v) { return v && v->full_range ? "full" : "limited"; }

// RGB has to become the same YUV that the encoder made of it, which the first YUV file's tags name.
// YUV is compared as it is, since encoders often lose the tags and keep the samples.
static vp_status choose_colours(ladder *l) {
    const video *yuv = NULL;
    for (video *v = l->videos; v < l->videos + l->request->path_count; v++) {
        if (is_rgb(v))
            continue;
        VP_TRY(read_tags(l, v));
        yuv = yuv ? yuv : v;
        if (v->full_range != yuv->full_range)
            note(l,
                 "'%s' is in %s range but '%s' in %s; samples are compared as they are, so if "
                 "those tags are right the scores are too low: convert one file first",
                 v->path, range_of(v), yuv->path, range_of(yuv));
    }
    uint32_t matrix = yuv ? yuv->matrix : 0;
    l->matrix = matrix == VP_MATRIX_BT709    ? "bt709"
                : matrix == VP_MATRIX_BT2020 ? "bt2020"
                                             : "bt601";
    l->range = range_of(yuv);
    return VP_OK;
}

// RGB becomes YUV, and a rendition's chroma takes the size of the reference's.
static vp_status match_format(const ladder *l, video *v, vp_link *link) {
    uint32_t reference = l->videos->format;
    int32_t shift_x = vp_format_shift_x(reference);
    int32_t shift_y = vp_format_shift_y(reference);
    bool has_chroma = vp_plane_count(reference) > 1 && vp_plane_count(v->format) > 1;
    bool differs =
        vp_format_shift_x(v->format) != shift_x || vp_format_shift_y(v->format) != shift_y;
    if (!is_rgb(v) && !(has_chroma && differs))
        return VP_OK;
    uint32_t format = VP_FORMAT(VP_LAYOUT_YUV, vp_format_depth(v->format), shift_x, shift_y);
    note(l, "converting '%s' from %s to %s", v->path, vp_format_name(v->format),
         vp_format_name(format));
    const vp_value attrs[] = {vp_string("format", vp_format_name(format)),
                              vp_string("to_matrix", l->matrix), vp_string("to_range", l->range)};
    int32_t count = is_rgb(v) ? 3 : 1;
    v->format = format;
    return add(l, "image.convert", attrs, count, link, 1, link);
}

static vp_status match_size(const ladder *l, const video *v, vp_link *link) {
    const int64_t *size = l->videos->size;
    if (v->size[0] == size[0] && v->size[1] == size[1])
        return VP_OK;
    note(l, "scaling '%s' from %" PRId64 "x%" PRId64 " to %" PRId64 "x%" PRId64 " (bicubic)",
         v->path, v->size[1], v->size[0], size[1], size[0]);
    const vp_value attrs[] = {vp_list("size", VP_INT, size, 2), vp_string("filter", "bicubic")};
    return add(l, "image.resize", attrs, 2, link, 1, link);
}

static vp_status add_rendition(ladder *l, int32_t index, vp_link reference) {
    video *v = &l->videos[index];
    vp_link pair[2] = {reference};
    VP_TRY(add_reader(l, v, &pair[1]));
    VP_TRY(match_size(l, v, &pair[1]));
    VP_TRY(match_format(l, v, &pair[1]));
    if (vp_format_depth(v->format) != vp_format_depth(l->videos->format))
        note(l, "'%s' has %d bits and the reference %d; comparing them at the greater depth",
             v->path, vp_format_depth(v->format), vp_format_depth(l->videos->format));
    VP_TRY(add(l, "quality.psnr", NULL, 0, pair, 2, &pair[1]));
    VP_TRY(add(l, "quality.ssim", NULL, 0, pair, 2, &pair[1]));
    if (l->has_vmaf)
        VP_TRY(add(l, "quality.vmaf", l->vmaf_attrs, l->request->model_count ? 2 : 1, pair, 2,
                   &pair[1]));
    char name[32];
    snprintf(name, sizeof name, "rendition%d", index);
    return vp_graph_output(l->graph, name, pair[1], l->err);
}

vp_status score_build(vp_runtime *runtime, const score_request *request, vp_graph *graph,
                      int64_t *frames, vp_error *err) {
    ladder l = {.request = request, .runtime = runtime, .graph = graph, .err = err};
    VP_TRY(check_models(&l));
    for (int32_t i = 0; i < request->path_count; i++)
        VP_TRY(probe(&l, request->paths[i], &l.videos[i]));
    VP_TRY(choose_colours(&l));
    VP_TRY(choose_frames(&l));
    *frames = l.frames;

    vp_link reference;
    VP_TRY(add_reader(&l, l.videos, &reference));
    VP_TRY(match_format(&l, l.videos, &reference));
    VP_TRY(vp_graph_output(graph, "reference", reference, err));
    for (int32_t i = 1; i < request->path_count; i++)
        VP_TRY(add_rendition(&l, i, reference));
    return VP_OK;
}
