// Runs a request, from opening its files to writing them.
#include "score_ladder.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

// Here and below, `kept` has a place for each of the ladder's renditions.
static vp_status keep_rows(const ladder *l, const vp_batch *batch, step_check *check,
                           rendition *kept) {
    for (int32_t at = 0; at < vp_batch_rows(batch) && kept->frames < l->frames; at++) {
        vp_item *row[1 + MAX_RENDITIONS];
        for (int32_t i = 0; i < l->count; i++)
            row[i] = vp_batch_items(batch, i)[at];
        VP_TRY(score_check_step(l, check, row, kept->frames));
        for (int32_t i = 1; i < l->count; i++)
            VP_TRY(score_keep(&kept[i - 1], row[0], row[i], l->frames, l->err));
    }
    return VP_OK;
}

static vp_status drain(const ladder *l, vp_pipeline *pipeline, step_check *check, rendition *kept) {
    const score_request *request = l->request;
    vp_status status = VP_OK;
    while (status == VP_OK || status == VP_ERR_TIMEOUT) {
        if (request->interrupted(NULL))
            return vp_error_set(l->err, VP_ERR_CANCELLED, "interrupted");
        vp_batch *batch = NULL;
        status = vp_pipeline_pull(pipeline, 100, VP_NO_STREAM, &batch, l->err);
        if (status == VP_OK)
            status = keep_rows(l, batch, check, kept);
        vp_batch_release(batch);
        if (request->progress)
            request->progress(pipeline, kept->frames, status == VP_END);
    }
    if (status == VP_END && kept->frames == 0)
        return vp_error_set(l->err, VP_ERR_INPUT, "'%s' has no frames", request->paths[0]);
    return status == VP_END ? VP_OK : status;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int32_t usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

static vp_status run_graph(const ladder *l, const vp_graph *graph, rendition *kept) {
    const score_request *request = l->request;
    vp_pipeline_config config = {
        .size = sizeof config,
        .device = request->device,
        .threads = request->threads,
        .batch_size = request->batch_size ? request->batch_size : DEFAULT_BATCH,
    };
    // A reference frame waits at the output while it is being scored, so what the output holds is
    // also all that the threads can work on.
    int64_t threads = request->threads ? request->threads : usable_cores();
    config.prefetch = (int32_t)(4 + 6 * threads / config.batch_size);
    vp_pipeline *pipeline;
    VP_TRY(vp_pipeline_create(graph, &config, &pipeline, l->err));
    step_check check = {0};
    double start = now();
    vp_status status = drain(l, pipeline, &check, kept);
    double seconds = now() - start;
    score_end_step_check(&check);
    vp_pipeline_destroy(pipeline);
    for (rendition *r = kept; status == VP_OK && r < kept + l->count - 1; r++) {
        r->seconds = seconds;
        status = score_pool(r, l->err);
    }
    return status;
}

static vp_status run_ladder(ladder *l, rendition *kept) {
    for (int32_t i = 1; i < l->count; i++) {
        VP_TRY(score_match(l, &l->videos[i]));
        VP_TRY(score_test_tags(l, &l->videos[i]));
    }
    if (l->by_time)
        score_note(l, "pairing %" PRId64 " frames of '%s' with those that they were made from",
                   l->frames, kept->path);
    else if (l->request->align)
        score_note(l, "pairing the first %" PRId64 " frames in order", l->frames);
    vp_graph *graph;
    VP_TRY(vp_graph_create(l->runtime, &graph, l->err));
    vp_status status = score_build(l, graph);
    if (status == VP_OK)
        status = run_graph(l, graph, kept);
    vp_graph_destroy(graph);
    return status;
}

static vp_status measure(ladder *l, scores **out) {
    VP_TRY(score_survey(l));
    scores *s = *out = score_create(l->request);
    if (!s)
        return score_no_memory(l->err);
    if (!l->by_time)
        return run_ladder(l, s->renditions);
    // Renditions may have kept different frames.
    vp_status status = VP_OK;
    for (int32_t i = 0; status == VP_OK && i < s->count; i++) {
        ladder one = *l;
        one.count = 2;
        one.videos[1] = l->videos[1 + i];
        status = run_ladder(&one, &s->renditions[i]);
        free(one.indices);
    }
    return status;
}

vp_status score_run(vp_runtime *runtime, const score_request *request, scores **out,
                    vp_error *err) {
    *out = NULL;
    if (request->path_count < 2 || request->path_count > 1 + MAX_RENDITIONS)
        return vp_error_set(err, VP_ERR_USAGE, "name a reference and 1 to %d videos to score",
                            MAX_RENDITIONS);
    ladder l = {.request = request, .runtime = runtime, .err = err};
    score_files files = {0};
    vp_status status = score_open_files(request, &files, err);
    if (status == VP_OK)
        status = measure(&l, out);
    if (status == VP_OK)
        status = score_write_files(&files, *out, err);
    score_close_files(&files);
    return status;
}
