// Looks at the files, and refuses those that cannot be compared.
#include "score_ladder.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define ROUNDED_TIME 0.001 // containers round times, some to a millisecond
#define ROUNDED_SIDE 2     // and encoders round sides to even numbers

void score_note(const ladder *l, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    l->request->note(message);
}

vp_status score_add(const ladder *l, vp_graph *graph, const char *name, const vp_value *attrs,
                    int32_t count, const vp_link *from, int32_t inputs, vp_link *out) {
    const vp_value *pointers[MAX_GIVEN_ATTRS];
    for (int32_t i = 0; i < count; i++)
        pointers[i] = &attrs[i];
    return vp_graph_add(graph, name, pointers, count, from, inputs, out, l->err);
}

// Reads the models before any video, and finds out whether the default one is installed.
static vp_status check_models(ladder *l) {
    const score_request *request = l->request;
    const vp_value transform = vp_bool("transform", request->phone);
    const vp_value models = vp_list("model", VP_STRING, request->models, request->model_count);
    const vp_value *attrs[] = {&transform, &models};
    vp_op *op = NULL;
    vp_status status = vp_op_create(l->runtime, "quality.vmaf", attrs, request->model_count ? 2 : 1,
                                    VP_CPU, &op, l->err);
    vp_op_destroy(op);
    l->has_vmaf = status == VP_OK;
    if (status != VP_ERR_IO || request->model_count || request->phone || !isnan(request->min_vmaf))
        return status;
    score_note(l,
               "no VMAF model is installed, so this gives PSNR and SSIM only; get vmaf_v0.6.1.json "
               "from https://github.com/Netflix/vmaf/tree/master/model and name it with %s",
               score_spell(request, "--model", "model="));
    return VP_OK;
}

// Outputs the file's description and its first frame.
static vp_status add_probe(const ladder *l, vp_graph *graph, const video *v) {
    const vp_value attrs[] = {vp_list("path", VP_STRING, &v->path, 1), vp_int("limit", 1)};
    vp_link link;
    VP_TRY(score_add(l, graph, "video.probe", attrs, 1, NULL, 0, &link));
    VP_TRY(vp_graph_output(graph, "description", link, l->err));
    VP_TRY(score_add(l, graph, "video.read", attrs, 2, NULL, 0, &link));
    return vp_graph_output(graph, "frame", link, l->err);
}

static vp_status probe(const ladder *l, video *v) {
    struct stat file = {0};
    if (strcmp(v->path, "-") != 0 && stat(v->path, &file) != 0)
        return vp_error_set(l->err, VP_ERR_IO, "cannot open '%s': %s", v->path, strerror(errno));
    if (!S_ISREG(file.st_mode))
        return vp_error_set(l->err, VP_ERR_USAGE,
                            "'%s' is a folder or a pipe; name files, whose frames can be counted",
                            v->path);
    vp_graph *graph;
    score_rows rows = {0};
    vp_item *row[2];
    VP_TRY(vp_graph_create(l->runtime, &graph, l->err));
    vp_status status = add_probe(l, graph, v);
    if (status == VP_OK)
        status = score_open_rows(l, graph, v, &rows);
    if (status == VP_OK)
        status = score_next_row(&rows, row);
    if (status == VP_OK) {
        v->frames = vp_item_prop(row[0], "frames")->i;
        v->rate = vp_item_prop(row[0], "rate")->f;
        v->picture = *vp_item_view(row[1]);
    }
    score_close_rows(&rows);
    vp_graph_destroy(graph);
    return status;
}

static double pixel_aspect(const vp_view *p) {
    return p->aspect_num && p->aspect_den ? (double)p->aspect_num / p->aspect_den : 1;
}

// Whether one side of `p` is what rounding makes of the other and the ratio of width to height.
static bool has_ratio(const vp_view *p, double ratio) {
    return fabs(p->height * ratio - p->width) <= ROUNDED_SIDE ||
           fabs(p->width / ratio - p->height) <= ROUNDED_SIDE;
}

// Scaling undoes only scaling. A rendition that has the reference's shape neither as stored nor as
// displayed, or that is just a pixel or two off, was more likely cropped, padded or turned.
static vp_status check_shape(const ladder *l, const video *v) {
    const vp_view *own = &v->picture;
    const vp_view *wanted = &l->videos->picture;
    int off_by = (int)fmax(abs(own->width - wanted->width), abs(own->height - wanted->height));
    double stored = (double)wanted->width / wanted->height;
    double displayed = stored * pixel_aspect(wanted) / pixel_aspect(own);
    bool scaled = off_by > ROUNDED_SIDE && (has_ratio(own, stored) || has_ratio(own, displayed));
    if (off_by == 0 || scaled || l->request->force)
        return VP_OK;
    return vp_error_set(l->err, VP_ERR_INPUT,
                        "'%.400s' is %dx%d but '%.400s' %dx%d, so it may be cropped, padded or "
                        "turned; make them show the same area, or if it was only scaled, give %s",
                        v->path, own->width, own->height, l->videos->path, wanted->width,
                        wanted->height, score_spell(l->request, "--force", "force=True"));
}

static double duration(const video *v) { return (double)v->frames / v->rate; }

// The rounding of times shows in the rate of a short video.
bool score_same_rate(const video *a, const video *b) {
    double doubt = 2 * ROUNDED_TIME / fmin(duration(a), duration(b));
    return !(fabs(a->rate / b->rate - 1) > 0.0002 + doubt);
}

static vp_status check_length(const ladder *l, const video *v) {
    const video *reference = l->videos;
    if (l->request->align || (v->frames == reference->frames && score_same_rate(v, reference)))
        return VP_OK;
    return vp_error_set(l->err, VP_ERR_INPUT,
                        "'%.350s' has %" PRId64 " frames at %.5g a second, but '%.350s' has "
                        "%" PRId64 " at %.5g; if frames were dropped or repeated, as for another "
                        "rate, give %s, and if one only ends early or was retimed, %s",
                        reference->path, reference->frames, reference->rate, v->path, v->frames,
                        v->rate, score_spell_align(l->request, true),
                        score_spell_align(l->request, false));
}

vp_status score_survey(ladder *l) {
    const score_request *request = l->request;
    l->by_time = request->align && strcmp(request->align, "time") == 0;
    if (request->align && !l->by_time && strcmp(request->align, "order") != 0)
        return vp_error_set(l->err, VP_ERR_USAGE, "%s takes order or time, not '%s'",
                            score_spell(request, "--align", "align"), request->align);
    VP_TRY(check_models(l));
    l->count = request->path_count;
    for (int32_t i = 0; i < l->count; i++) {
        video *v = &l->videos[i];
        *v = (video){.path = request->paths[i], .ignore_tags = request->ignore_tags};
        VP_TRY(probe(l, v));
        VP_TRY(check_length(l, v));
        VP_TRY(check_shape(l, v));
        if (i == 0 || v->frames < l->frames)
            l->frames = v->frames;
    }
    return VP_OK;
}
