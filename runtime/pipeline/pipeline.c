// A pipeline's life, and its figures.
#include "fail.h"
#include "running.h"
#include "sized.h"

static vp_status read_config(vp_pipeline_config *ours, const vp_pipeline_config *theirs,
                             vp_error *err) {
    if (theirs && theirs->size == 0)
        return fail(err, VP_ERR_USAGE, "set vp_pipeline_config.size to its sizeof");
    sized_read(ours, sizeof *ours, theirs);
    if (ours->threads < 0 || ours->threads > VP_MAX_THREADS)
        return fail(err, VP_ERR_USAGE, "threads must be from 1 to %d, not %d", VP_MAX_THREADS,
                    ours->threads);
    if (ours->batch_size < 0 || ours->batch_size > VP_MAX_BATCH)
        return fail(err, VP_ERR_USAGE, "the batch size must be from 1 to %d, not %d", VP_MAX_BATCH,
                    ours->batch_size);
    if (ours->prefetch < 0)
        return fail(err, VP_ERR_USAGE, "prefetch must be at least 1, not %d", ours->prefetch);
    if (ours->flags & ~(VP_PIPELINE_SKIP_FAILED | VP_PIPELINE_STATS | VP_PIPELINE_ONLY_WRITES))
        return fail(err, VP_ERR_USAGE, "the flags %#x are not known to this runtime", ours->flags);
    ours->threads = ours->threads ? ours->threads : MIN(usable_cores(), VP_MAX_THREADS);
    ours->batch_size = ours->batch_size ? ours->batch_size : 32;
    ours->prefetch = ours->prefetch ? ours->prefetch : 2;
    return VP_OK;
}

vp_status pipeline_plan(const vp_graph *graph, const vp_pipeline_config *config, bool is_dry,
                        vp_pipeline **out, vp_error *err) {
    vp_pipeline_config settings;
    VP_TRY(runtime_check(graph->runtime, err));
    VP_TRY(read_config(&settings, config, err));
    vp_pipeline *p = calloc(1, sizeof *p);
    if (!p)
        return no_memory(err);
    p->runtime = graph->runtime;
    p->heap = graph->runtime->heap;
    p->config = settings;
    p->is_dry = is_dry;
    p->last_epoch = 1;
    vec_init(&p->output_names);
    vec_init(&p->workers);
    vec_init(&p->segment_ends);
    pthread_mutex_init(&p->lock, NULL);
    pthread_cond_init(&p->for_workers, NULL);
    pthread_cond_init(&p->for_hosts, NULL);
    vp_status status = plan_nodes(p, graph, err);
    if (status != VP_OK) {
        vp_pipeline_destroy(p);
        return status;
    }
    *out = p;
    return VP_OK;
}

vp_status vp_pipeline_create(const vp_graph *graph, const vp_pipeline_config *config,
                             vp_pipeline **out, vp_error *err) {
    vp_pipeline *p;
    VP_TRY(pipeline_plan(graph, config, false, &p, err));
    pthread_mutex_lock(&p->lock);
    p->is_started = true;
    p->started_at = p->sampled_at = now_ns();
    for (node *n = p->nodes; n < p->sink; n++)
        node_update(n);
    pipeline_wake(p);
    pthread_mutex_unlock(&p->lock);
    *out = p;
    return VP_OK;
}

static bool is_ours(const vp_pipeline *p) { return p && process_owns(heap_generation(p->heap)); }

void vp_pipeline_cancel(vp_pipeline *p) {
    if (!is_ours(p))
        return;
    pthread_mutex_lock(&p->lock);
    pipeline_halt(p);
    pthread_mutex_unlock(&p->lock);
}

static void free_tasks(task *t) {
    while (t) {
        task *next = t->next;
        task_free(t);
        t = next;
    }
}

static void free_node(node *n) {
    free_tasks(n->first_task);
    for (int32_t i = 0; i < n->ins.count; i++) {
        ring_free(&n->ins.at[i]->waiting);
        free(n->ins.at[i]);
    }
    ring_free(&n->rows);
    ring_free(&n->history);
    if (n->recording)
        recording_destroy(n->recording);
    for (int32_t port = 0; port < VP_MAX_PORTS; port++)
        slabs_destroy(n->slabs[port]);
    for (int32_t i = 0; i < n->ops.count; i++)
        op_free(n->ops.at[i]);
    vec_free(&n->ops);
    vec_free(&n->ins);
    vec_free(&n->outs);
    free(n->name);
}

void vp_pipeline_destroy(vp_pipeline *p) {
    if (!is_ours(p))
        return;
    vp_pipeline_cancel(p);
    for (int32_t i = 0; i < p->workers.count; i++)
        pthread_join(p->workers.at[i], NULL);
    // Plugins' threads may still finish calls, so nothing is freed until all have stopped.
    for (int32_t i = 0; i < p->node_count; i++)
        for (int32_t j = 0; j < p->nodes[i].ops.count; j++)
            op_stop(p->nodes[i].ops.at[j]);
    for (int32_t i = 0; i < p->node_count; i++)
        free_node(&p->nodes[i]);

    heap *h = p->heap;
    journal_close(p->journal);
    free_tasks(p->spare_tasks);
    ring_free(&p->failures);
    for (int32_t i = 0; i < p->output_names.count; i++)
        free(p->output_names.at[i]);
    vec_free(&p->output_names);
    vec_free(&p->workers);
    vec_free(&p->segment_ends);
    pthread_cond_destroy(&p->for_workers);
    pthread_cond_destroy(&p->for_hosts);
    pthread_mutex_destroy(&p->lock);
    free(p->nodes);
    free(p->ready);
    free(p);
    heap_collect(h, 0);
}

vp_item *vp_pipeline_next_failure(vp_pipeline *p) {
    if (!is_ours(p))
        return NULL;
    pthread_mutex_lock(&p->lock);
    vp_item *report = p->failures.count > 0 ? ring_pop(&p->failures) : NULL;
    pthread_mutex_unlock(&p->lock);
    return report;
}

// The slowest source's.
static double progress(const vp_pipeline *p) {
    double least = -1;
    for (const node *n = p->nodes; n < p->sink; n++) {
        double said = node_is_source(n) ? n->ops.at[0]->progress : -1;
        if (said >= 0 && (least < 0 || said < least))
            least = said;
    }
    return least;
}

vp_status vp_pipeline_get_stats(vp_pipeline *p, vp_pipeline_stats *stats, vp_error *err) {
    VP_TRY(runtime_check(p->runtime, err));
    pthread_mutex_lock(&p->lock);
    vp_pipeline_stats ours = {.device = p->dev ? p->dev->id : VP_CPU,
                              .reason = p->reason.message,
                              .rows = p->rows_pulled,
                              .failures = p->failure_count,
                              .progress = progress(p)};
    ours.is_uncommitted = p->has_writer && !p->is_cancelled && p->committed < p->last_epoch;
    pthread_mutex_unlock(&p->lock);
    return sized_write(stats, &ours, sizeof ours, err);
}

const char *vp_pipeline_output_name(const vp_pipeline *p, int32_t output) {
    return output >= 0 && output < p->output_names.count ? p->output_names.at[output] : NULL;
}
