// vp run: runs a pipeline until its sources end, or shows or saves it.
#include "run.h"

#include <string.h>

typedef struct run_options {
    cli_settings settings;
    const char *progress;
    const char *save;
    const char *trace;
    bool skip_failed;
    bool dry_run;
    bool graphviz;
    bool stats;
    bool quiet;
    const char *const *words;
    int word_count;
} run_options;

typedef struct running {
    const run_options *options;
    vp_pipeline *pipeline;
    int64_t rows;
} running;

// Called after each batch, and by the runtime while a pull waits. Nonzero stops the run.
static int32_t keep_user_informed(void *user) {
    const running *run = user;
    report_failures(run->pipeline);
    if (!run->options->quiet)
        cli_progress(run->pipeline, run->rows, "items");
    return cli_interrupted();
}

static vp_status drain(running *run, vp_error *err) {
    vp_status status;
    do {
        vp_batch *batch = NULL;
        status = vp_pipeline_pull(run->pipeline, VP_FOREVER, VP_NO_STREAM, &batch, err);
        run->rows += batch ? vp_batch_rows(batch) : 0;
        vp_batch_release(batch);
        if (keep_user_informed(run) && status == VP_OK)
            status = err->code = VP_ERR_CANCELLED;
    } while (status == VP_OK);
    return status == VP_END ? VP_OK : status;
}

static vp_pipeline_config config_of(const run_options *options) {
    vp_pipeline_config config = cli_pipeline_config(&options->settings);
    config.flags = (options->skip_failed ? VP_PIPELINE_SKIP_FAILED : 0) |
                   (options->stats ? VP_PIPELINE_STATS : 0);
    return config;
}

static int run_graph(const vp_graph *graph, const run_options *options) {
    running run = {.options = options};
    vp_pipeline_config config = config_of(options);
    config.progress_file = options->progress;
    config.interrupted = keep_user_informed;
    config.user = &run;
    vp_error err = {0};
    vp_status status = vp_pipeline_create(graph, &config, &run.pipeline, &err);
    if (status == VP_OK)
        status = drain(&run, &err);
    if (status == VP_OK && options->stats)
        report_stats(run.pipeline);
    if (status == VP_OK && !options->quiet)
        report_summary(run.pipeline);
    vp_pipeline_destroy(run.pipeline);
    if (status == VP_ERR_STALLED)
        return cli_fail(CLI_USAGE, "this pipeline has an input, which only a C or Python host can "
                                   "feed; start it with a source such as video.read");
    return status == VP_OK ? CLI_OK : cli_report(&err);
}

// Returns whether the trace is complete; `*status` is that of the run.
static bool trace_into(const outfile *scratch, const vp_graph *graph, const run_options *options,
                       int *status) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", scratch->fd);
    vp_error err;
    if (vp_trace_start(path, &err) == VP_OK) {
        *status = run_graph(graph, options);
        if (vp_trace_stop(&err) == VP_OK)
            return true;
    }
    *status = cli_report(&err);
    return false;
}

// The trace of a run that failed is kept too, since that is when it is wanted most.
static int trace_graph(const vp_graph *graph, const run_options *options) {
    cli_file file;
    int status = cli_file_open(&file, options->trace, options->words, options->word_count);
    if (status != CLI_OK)
        return status;
    outfile scratch = {0};
    int error = outfile_open_scratch(&scratch);
    if (error) {
        status = cli_fail(CLI_FAILED, "cannot keep the trace in TMPDIR: %s", strerror(error));
    } else if (trace_into(&scratch, graph, options, &status)) {
        file.error = outfile_copy(&file.out, &scratch);
        if (cli_file_commit(&file) != CLI_OK)
            status = CLI_FAILED;
    }
    outfile_close(&scratch);
    cli_file_close(&file);
    return status;
}

static int show_plan(vp_graph *graph, const run_options *options) {
    vp_pipeline_config config = config_of(options);
    uint32_t format = options->graphviz ? VP_PLAN_GRAPHVIZ : VP_PLAN_TEXT;
    const char *plan;
    vp_error err;
    if (vp_graph_plan(graph, &config, format, &plan, &err) != VP_OK)
        return cli_report(&err);
    fputs(plan, stdout);
    return CLI_OK;
}

static int save_graph(vp_graph *graph, const run_options *options) {
    const char *json;
    vp_error err;
    if (vp_graph_save(graph, &json, &err) != VP_OK)
        return cli_report(&err);
    cli_file file;
    int status = cli_file_open(&file, options->save, options->words, options->word_count);
    if (status != CLI_OK)
        return status;
    fputs(json, file.stream);
    return cli_file_commit(&file);
}

static int use_graph(vp_graph *graph, const run_options *options) {
    int status = options->save ? save_graph(graph, options) : CLI_OK;
    if (status != CLI_OK)
        return status;
    if (options->dry_run || options->graphviz)
        return show_plan(graph, options);
    return options->trace ? trace_graph(graph, options) : run_graph(graph, options);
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
        {"--save", "FILE", "also save the pipeline as JSON, which vp run FILE runs",
         .text = &options.save},
        {"--dry-run", NULL, "show the plan, with devices and transfers, and run nothing",
         .flag = &options.dry_run},
        {"--graphviz", NULL, "the same, in Graphviz's language", .flag = &options.graphviz},
        {"--stats", NULL, "show each operator's time and memory, and the bottleneck",
         .flag = &options.stats},
        {"--trace", "FILE", "record every call, copy and wait, for ui.perfetto.dev",
         .text = &options.trace},
        {"--quiet", NULL, "print only warnings and errors", .flag = &options.quiet},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "vp run [OPTION]... OP [ARG]... [! OP [ARG]...]...\n"
                 "       vp run [OPTION]... PIPELINE.json",
        .about = "Runs a chain of operators, each reading what the one before it gives.\n"
                 "An ARG is name=value, with lists comma-separated. Other words, and all between\n"
                 "-- and the next !, go to the operator's first attribute. vp list names the\n"
                 "operators, and vp inspect OP their attributes.",
        .examples = "  vp run video.read clips/*.mp4 fps=1 ! image.preprocess preset=clip \\\n"
                    "         ! io.write_npy frames.npy ! io.write_table frames.csv\n"
                    "  vp run --device cpu video.read talk.mkv keyframes=true ! io.write_table -\n"
                    "  vp run --resume job.progress video.read clips fps=1 \\\n"
                    "         ! image.preprocess preset=clip ! io.write_npy 'out/{name}.npy'\n",
        .options = list,
        .chain = true,
    };
    options.words = (const char *const *)argv;
    options.word_count = cli_parse(&syntax, argc, argv);
    if (!options.word_count)
        return cli_fail(CLI_USAGE, "nothing to run; vp run --help has examples");

    vp_runtime *runtime;
    vp_graph *graph = NULL;
    vp_error err;
    int status = cli_runtime(&options.settings, &runtime, &err) == VP_OK
                     ? read_graph(runtime, options.words, options.word_count, &graph)
                     : cli_report(&err);
    if (status == CLI_OK)
        status = use_graph(graph, &options);
    vp_graph_destroy(graph);
    vp_runtime_destroy(runtime);
    return status;
}
