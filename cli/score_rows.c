// Runs the small graphs that look at the videos before they are scored.
#include "score_ladder.h"

vp_status score_open_rows(const ladder *l, const vp_graph *graph, const video *v, score_rows *out) {
    *out = (score_rows){.ladder = l, .video = v};
    vp_pipeline_config config = {.size = sizeof config,
                                 .device = "cpu",
                                 .threads = l->request->threads,
                                 .batch_size = DEFAULT_BATCH,
                                 .interrupted = l->request->interrupted};
    return vp_pipeline_create(graph, &config, &out->pipeline, l->err);
}

vp_status score_next_row(score_rows *rows, vp_item **row) {
    const ladder *l = rows->ladder;
    if (l->request->interrupted(NULL))
        return vp_error_set(l->err, VP_ERR_CANCELLED, "interrupted");
    if (!rows->batch || ++rows->at == vp_batch_rows(rows->batch)) {
        bool is_first = !rows->batch;
        vp_batch_release(rows->batch);
        rows->batch = NULL;
        *row = NULL;
        rows->at = 0;
        vp_status status =
            vp_pipeline_pull(rows->pipeline, VP_FOREVER, VP_NO_STREAM, &rows->batch, l->err);
        if (status == VP_END && is_first)
            return vp_error_set(l->err, VP_ERR_INPUT, "'%s' has no frames", rows->video->path);
        if (status != VP_OK)
            return status == VP_END ? VP_OK : status;
    }
    for (int32_t i = 0; vp_batch_items(rows->batch, i); i++)
        row[i] = vp_batch_items(rows->batch, i)[rows->at];
    return VP_OK;
}

void score_close_rows(score_rows *rows) {
    vp_batch_release(rows->batch);
    vp_pipeline_destroy(rows->pipeline);
}
