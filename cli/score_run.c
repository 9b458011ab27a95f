// Runs the graph, keeps every frame's scores and pools them.
#include "score.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Pulled pictures are only held for their properties, so few are asked for at a time.
#define DEFAULT_BATCH 8

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

const column *score_column(const rendition *r, const char *name) {
    for (int32_t i = 0; i < r->count; i++)
        if (strcmp(r->columns[i].name, name) == 0)
            return &r->columns[i];
    return NULL;
}

const column *score_headline(const rendition *r) {
    const column *vmaf = score_column(r, "vmaf");
    return vmaf ? vmaf : score_column(r, "psnr_y");
}

// The first frame says which scores there are.
static bool add_columns(rendition *r, const vp_item *item, int64_t frames) {
    const vp_value *v;
    for (int32_t i = 0; (v = vp_item_prop_at(item, i)) && r->count < MAX_COLUMNS; i++) {
        const char *name = v->name;
        bool is_feature =
            starts_with(name, "adm") || starts_with(name, "vif") || starts_with(name, "motion");
        if (!is_feature && !starts_with(name, "psnr") && !starts_with(name, "ssim") &&
            !starts_with(name, "vmaf"))
            continue;
        column *c = &r->columns[r->count++];
        snprintf(c->name, sizeof c->name, "%s", name);
        c->is_feature = is_feature;
        if (!(c->values = calloc(frames, sizeof(double))))
            return false;
    }
    return true;
}

static vp_status keep_row(scores *s, const vp_batch *batch, int32_t row, int64_t most,
                          vp_error *err) {
    const vp_item *reference = vp_batch_items(batch, 0)[row];
    s->indices[s->frames] = (double)vp_item_prop(reference, "index")->i;
    s->times[s->frames] = vp_item_prop(reference, "time")->f;
    for (int32_t i = 0; i < s->count; i++) {
        rendition *r = &s->renditions[i];
        const vp_item *item = vp_batch_items(batch, 1 + i)[row];
        if (s->frames == 0 && !add_columns(r, item, most))
            return score_fail(err, VP_ERR_MEMORY, "out of memory");
        for (column *c = r->columns; c < r->columns + r->count; c++) {
            const vp_value *value = vp_item_prop(item, c->name);
            if (!value)
                return score_fail(err, VP_ERR_INPUT,
                                  "'%s' turns grey at %.3f s; score its parts apart", r->path,
                                  s->times[s->frames]);
            c->values[s->frames] = value->f;
        }
    }
    s->frames++;
    return VP_OK;
}

static vp_status drain(vp_pipeline *pipeline, const score_request *request, scores *s, int64_t most,
                       vp_error *err) {
    vp_status status = VP_OK;
    while (status == VP_OK || status == VP_ERR_TIMEOUT) {
        if (request->interrupted(NULL))
            return score_fail(err, VP_ERR_CANCELLED, "interrupted");
        vp_batch *batch = NULL;
        status = vp_pipeline_pull(pipeline, 100, VP_NO_STREAM, &batch, err);
        for (int32_t row = 0; status == VP_OK && row < vp_batch_rows(batch) && s->frames < most;
             row++)
            status = keep_row(s, batch, row, most, err);
        vp_batch_release(batch);
        if (request->progress)
            request->progress(pipeline, s->frames, status == VP_END);
    }
    if (status == VP_END && s->frames == 0)
        return score_fail(err, VP_ERR_INPUT, "'%s' has no frames", request->paths[0]);
    return status == VP_END ? VP_OK : status;
}

static int by_value_then_place(const void *a, const void *b) {
    const double *x = *(const double *const *)a;
    const double *y = *(const double *const *)b;
    return *x != *y ? (*x > *y) - (*x < *y) : (x > y) - (x < y);
}

// Between the two nearest ranks, as NumPy's is.
static double percentile(const double **sorted, int64_t count, double percent) {
    double rank = percent / 100 * (double)(count - 1);
    double below = *sorted[(int64_t)floor(rank)];
    return below + (*sorted[(int64_t)ceil(rank)] - below) * (rank - floor(rank));
}

static void pool(column *c, int64_t count, const double **sorted) {
    double sum = 0;
    double reciprocals = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += c->values[i];
        reciprocals += 1 / (c->values[i] + 1);
        sorted[i] = &c->values[i];
    }
    qsort(sorted, count, sizeof *sorted, by_value_then_place);
    c->pooled = (pooled){.mean = sum / (double)count,
                         .harmonic_mean = (double)count / reciprocals - 1,
                         .min = *sorted[0],
                         .max = *sorted[count - 1],
                         .percentile_1 = percentile(sorted, count, 1),
                         .percentile_5 = percentile(sorted, count, 5)};
    for (int i = 0; i < WORST_FRAMES; i++)
        c->pooled.worst[i] = i < count ? sorted[i] - c->values : -1;
}

static vp_status pool_all(scores *s, vp_error *err) {
    const double **sorted = calloc(s->frames, sizeof *sorted);
    if (!sorted)
        return score_fail(err, VP_ERR_MEMORY, "out of memory");
    for (rendition *r = s->renditions; r < s->renditions + s->count; r++)
        for (int32_t i = 0; i < r->count; i++)
            pool(&r->columns[i], s->frames, sorted);
    free(sorted);
    return VP_OK;
}

static bool make_scores(const score_request *request, int64_t frames, scores **out) {
    int32_t count = request->path_count - 1;
    scores *s = *out = calloc(1, sizeof *s + count * sizeof(rendition));
    if (!s)
        return false;
    s->count = count;
    for (int32_t i = 0; i < count; i++)
        if (!(s->renditions[i].path = strdup(request->paths[1 + i])))
            return false;
    s->indices = calloc(frames, sizeof(double));
    s->times = calloc(frames, sizeof(double));
    return s->indices && s->times;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static vp_status run_graph(const vp_graph *graph, const score_request *request, int64_t frames,
                           scores **out, vp_error *err) {
    if (!make_scores(request, frames, out))
        return score_fail(err, VP_ERR_MEMORY, "out of memory");
    vp_pipeline_config config = {
        .size = sizeof config,
        .device = request->device,
        .threads = request->threads,
        .batch_size = request->batch_size ? request->batch_size : DEFAULT_BATCH,
    };
    // A reference frame waits at the output while it is being scored, so what the output holds is
    // also all that the threads can work on.
    int64_t threads = request->threads ? request->threads : sysconf(_SC_NPROCESSORS_ONLN);
    config.prefetch = (int32_t)(4 + 6 * threads / config.batch_size);
    vp_pipeline *pipeline;
    VP_TRY(vp_pipeline_create(graph, &config, &pipeline, err));
    double start = now();
    vp_status status = drain(pipeline, request, *out, frames, err);
    (*out)->seconds = now() - start;
    vp_pipeline_destroy(pipeline);
    return status == VP_OK ? pool_all(*out, err) : status;
}

vp_status score_run(vp_runtime *runtime, const score_request *request, scores **out,
                    vp_error *err) {
    *out = NULL;
    if (request->path_count < 2 || request->path_count > 1 + MAX_RENDITIONS)
        return score_fail(err, VP_ERR_USAGE, "name a reference and 1 to %d videos to score",
                          MAX_RENDITIONS);
    vp_graph *graph;
    int64_t frames = 0;
    VP_TRY(vp_graph_create(runtime, &graph, err));
    vp_status status = score_build(runtime, request, graph, &frames, err);
    if (status == VP_OK)
        status = run_graph(graph, request, frames, out, err);
    vp_graph_destroy(graph);
    return status;
}

void score_free(scores *s) {
    if (!s)
        return;
    for (rendition *r = s->renditions; r < s->renditions + s->count; r++) {
        for (int32_t i = 0; i < r->count; i++)
            free(r->columns[i].values);
        free(r->path);
    }
    free(s->indices);
    free(s->times);
    free(s);
}
