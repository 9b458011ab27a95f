// vp run: builds a pipeline from the command line and pulls it dry.
#include "cli.h"

#include <inttypes.h>
#include <string.h>

typedef struct run_options {
    cli_settings settings;
    const char *progress;
    bool skip_failed;
    bool quiet;
} run_options;

static const char *text_of(const vp_item *item, const char *name) {
    const vp_value *value = vp_item_prop(item, name);
    return value && value->type == VP_STRING ? value->s : "";
}

static void report_failures(vp_pipeline *pipeline) {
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

static void print_summary(vp_pipeline *pipeline) {
    vp_pipeline_stats stats = {.size = sizeof stats};
    vp_pipeline_get(pipeline, &stats);
    char done[96];
    int length =
        snprintf(done, sizeof done, "%" PRId64 " item%s", stats.rows, stats.rows == 1 ? "" : "s");
    if (stats.failures)
        snprintf(done + length, sizeof done - length, ", %" PRId64 " skipped,", stats.failures);
    cli_summary(pipeline, done);
}

static vp_status drain(vp_pipeline *pipeline, const run_options *options, vp_error *err) {
    int64_t rows = 0;
    for (;;) {
        vp_batch *batch = NULL;
        vp_status status = vp_pipeline_pull(pipeline, 100, VP_NO_STREAM, &batch, err);
        report_failures(pipeline);
        if (status == VP_OK) {
            rows += vp_batch_rows(batch);
            vp_batch_release(batch);
        } else if (status != VP_ERR_TIMEOUT) {
            return status == VP_END ? VP_OK : status;
        }
        if (cli_interrupted())
            return VP_ERR_CANCELLED;
        if (!options->quiet)
            cli_progress(pipeline, rows, "items");
    }
}

static int run_graph(const vp_graph *graph, const run_options *options) {
    vp_pipeline_config config = cli_pipeline_config(&options->settings);
    config.flags = options->skip_failed ? VP_PIPELINE_SKIP_FAILED : 0;
    config.progress = options->progress;
    vp_pipeline *pipeline = NULL;
    vp_error err;
    vp_status status = vp_pipeline_create(graph, &config, &pipeline, &err);
    if (status == VP_OK)
        status = drain(pipeline, options, &err);
    if (status == VP_OK && !options->quiet)
        print_summary(pipeline);
    vp_pipeline_destroy(pipeline);
    return status == VP_OK ? CLI_OK : cli_report(&err);
}

static vp_status build_graph(vp_runtime *runtime, const char *const *words, int count,
                             vp_graph **graph, vp_error *err) {
    vp_link last = -1;
    VP_TRY(vp_graph_create(runtime, graph, err));
    VP_TRY(vp_graph_parse(*graph, words, count, &last, err));
    return last < 0 ? VP_OK : vp_graph_output(*graph, "out", last, err);
}

int run_main(int argc, char **argv) {
    run_options options = {0};
    const cli_option list[] = {
        CLI_PIPELINE_OPTIONS(&options.settings),
        CLI_PLUGIN_OPTION(&options.settings),
        {"--skip-failed", NULL, "drop and report an item that an operator rejects, and go on",
         .flag = &options.skip_failed},
        {"--resume", "FILE", "record finished work in FILE, and leave out what it lists",
         .text = &options.progress},
        {"--quiet", NULL, "print only warnings and errors", .flag = &options.quiet},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "vp run [OPTION]... OP [ARG]... [! OP [ARG]...]...",
        .about = "Runs a chain of operators, each reading what the one before it gives.\n"
                 "An ARG is name=value, with lists comma-separated. Other words, and all between\n"
                 "-- and the next !, go to the operator's first attribute. vp list names the\n"
                 "operators, and vp inspect OP their attributes.",
        .examples = "  vp run video.read clips/*.mp4 fps=1 ! image.preprocess preset=clip \\\n"
                    "         ! io.write_npy frames.npy ! io.write_table frames.csv\n"
                    "  vp run --device cpu video.read talk.mkv keyframes=true ! io.write_table -\n",
        .options = list,
        .chain = true,
    };
    int count = cli_parse(&syntax, argc, argv);
    if (!count)
        return cli_fail(CLI_USAGE, "nothing to run; vp run --help has examples");

    vp_runtime *runtime;
    vp_graph *graph = NULL;
    vp_error err;
    vp_status built = cli_runtime(&options.settings, &runtime, &err);
    if (built == VP_OK)
        built = build_graph(runtime, (const char *const *)argv, count, &graph, &err);
    int status = built == VP_OK ? run_graph(graph, &options) : cli_report(&err);
    vp_graph_destroy(graph);
    vp_runtime_destroy(runtime);
    return status;
}
