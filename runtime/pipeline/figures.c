// Where a pipeline's time goes.
#include "running.h"
#include "sized.h"

static bool is_busy(const node *n) { return n->tasks[TASK_RUNNING] + n->tasks[TASK_PENDING] > 0; }

void pipeline_charge_wait(vp_pipeline *p, int64_t waited_ns) {
    // A node that works with nothing queued is keeping up, unless all before it are idle.
    node *busy = NULL;
    for (node *n = node_awaited(p->sink); n; n = node_awaited(n)) {
        busy = is_busy(n) ? n : busy;
        if (is_busy(n) && node_rows(n) > 0)
            break;
    }
    for (node *n = p->nodes; !busy && n < p->sink; n++)
        busy = is_busy(n) ? n : NULL;
    if (busy)
        busy->awaited_ns += waited_ns;
}

// A chain's waiting time is shared among its operators by their own times.
static double awaited_ns(const node *n, const vp_op *op) {
    double total = 1;
    for (int32_t i = 0; i < n->ops.count; i++)
        total += (double)n->ops.at[i]->figures.host_ns;
    return (double)n->awaited_ns * (double)(op->figures.host_ns + 1) / total;
}

// The operator that pulls waited for, or that kept the GPU busy, for much of the run.
static const vp_op *bottleneck(const vp_pipeline *p) {
    const vp_op *worst = NULL;
    double most = (double)(p->sampled_at - p->started_at) / 4;
    for (const node *n = p->nodes; n < p->sink; n++) {
        for (int32_t i = 0; i < n->ops.count; i++) {
            const vp_op *op = n->ops.at[i];
            // Scopes overlap one another, so only an operator with inputs has a device time to go
            // by.
            double cost = MAX(awaited_ns(n, op), n->ins.count ? (double)op->figures.device_ns : 0);
            if (cost > most) {
                most = cost;
                worst = op;
            }
        }
    }
    return worst;
}

vp_status vp_pipeline_get_operator_stats(vp_pipeline *p, int32_t index, vp_operator_stats *stats,
                                         vp_error *err) {
    VP_TRY(runtime_check(p->runtime, err));
    if (!(p->config.flags & VP_PIPELINE_STATS))
        return fail(err, VP_ERR_USAGE,
                    "operators are not being timed; make the pipeline with VP_PIPELINE_STATS");
    const node *n = p->nodes;
    for (; n < p->sink && index >= n->ops.count; n++)
        index -= n->ops.count;
    if (n == p->sink || index < 0)
        return fail(err, VP_END, "there are no more operators");
    timing_settle();
    const vp_op *op = n->ops.at[index];
    pthread_mutex_lock(&p->lock);
    vp_operator_stats ours = {.device = op->args.device,
                              .name = op->type->name,
                              .calls = op->figures.calls,
                              .items = op->figures.items,
                              .bytes = op->figures.bytes,
                              .peak_backlog = index == 0 ? n->peak_backlog : 0,
                              .host_seconds = (double)op->figures.host_ns / 1e9,
                              .device_seconds = (double)op->figures.device_ns / 1e9,
                              .awaited_seconds = awaited_ns(n, op) / 1e9,
                              .is_bottleneck = bottleneck(p) == op};
    pthread_mutex_unlock(&p->lock);
    return sized_write(stats, &ours, sizeof ours, err);
}
