// What vp run says about a pipeline: skipped items, the summary and --stats.
#include "run.h"

#include <inttypes.h>
#include <string.h>

static const char *text_of(const vp_item *item, const char *name) {
    const vp_value *value = vp_item_prop(item, name);
    return value && value->type == VP_STRING ? value->s : "";
}

void report_failures(vp_pipeline *pipeline) {
    for (vp_item *report; (report = vp_pipeline_next_failure(pipeline));) {
        const char *path = text_of(report, "path");
        const vp_value *index = vp_item_prop(report, "index");
        const char *by = text_of(report, "operator");
        const char *error = text_of(report, "error");
        if (*path && index && index->type == VP_INT)
            cli_say("skipped frame %" PRId64 " of '%s': %s: %s", index->i, path, by, error);
        else if (!strstr(error, path))
            cli_say("skipped '%s': %s: %s", path, by, error);
        else
            cli_say("skipped: %s: %s", by, error);
        vp_item_release(report);
    }
}

void report_summary(vp_pipeline *pipeline) {
    vp_pipeline_stats stats = {.size = sizeof stats};
    vp_pipeline_get_stats(pipeline, &stats, NULL);
    char done[96];
    int length =
        snprintf(done, sizeof done, "%" PRId64 " item%s", stats.rows, stats.rows == 1 ? "" : "s");
    if (!vp_pipeline_output_name(pipeline, 0)) // nothing was pulled, and so nothing counted
        length = snprintf(done, sizeof done, "done");
    if (stats.failures)
        snprintf(done + length, sizeof done - length, ", %" PRId64 " skipped,", stats.failures);
    cli_summary(pipeline, done);
}

void report_stats(vp_pipeline *pipeline) {
    const double mib = 1 << 20;
    const char *bottleneck = NULL;
    vp_operator_stats op = {.size = sizeof op};
    cli_progress_end();
    fprintf(stderr, "%-20s %-6s %8s %9s %9s %9s %9s %11s %11s\n", "operator", "device", "calls",
            "items", "host s", "device s", "awaited s", "made MiB", "queued MiB");
    for (int32_t i = 0; vp_pipeline_get_operator_stats(pipeline, i, &op, NULL) == VP_OK; i++) {
        fprintf(stderr, "%-20s %-6s %8" PRId64 " %9" PRId64 " %9.3f %9.3f %9.3f %11.1f %11.1f\n",
                op.name, op.device == VP_CPU ? "cpu" : "cuda", op.calls, op.items, op.host_seconds,
                op.device_seconds, op.awaited_seconds, (double)op.bytes / mib,
                (double)op.peak_backlog / mib);
        if (op.is_bottleneck)
            bottleneck = op.name;
    }
    if (bottleneck)
        cli_say("the bottleneck is %s", bottleneck);
    else
        cli_say("no operator held the run up");
}
