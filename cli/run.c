// vp run: runs a pipeline until its sources end, or shows or saves it.
#include "run.h"

#include <string.h>
#include <sys/stat.h>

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
    config.flags = VP_PIPELINE_ONLY_WRITES | (options->skip_failed ? VP_PIPELINE_SKIP_FAILED : 0) |
                   (options->stats ? VP_PIPELINE_STATS : 0);
    return config;
}

static int run_graph(const vp_graph *graph, const run_options *options, vp_file *saved) {
    running run = {.options = options};
    vp_pipeline_config config = config_of(options);
    config.progress_file = options->progress;
    config.interrupted = keep_user_informed;
    config.user = &run;
    vp_error err = {0};
    vp_status status = vp_pipeline_create(graph, &config, &run.pipeline, &err);
    // Only now has every operator said which files it reads.
    if (status == VP_OK && saved)
        status = vp_file_commit(saved, &err);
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

// The trace of a run that failed is kept too, since that is when it is wanted most.
static int trace_graph(const vp_graph *graph, const run_options *options, vp_file *saved) {
    vp_error err;
    if (vp_trace_start(options->trace, &err) != VP_OK)
        return cli_report(&err);
    int status = run_graph(graph, options, saved);
    // If the trace would replace an input, the run has said so already.
    if (vp_trace_stop(&err) != VP_OK && (status == CLI_OK || err.code != VP_ERR_USAGE))
        return cli_report(&err);
    return status;
}

static int show_plan(vp_graph *graph, const run_options *options, vp_file *saved) {
    vp_pipeline_config config = config_of(options);
    uint32_t format = options->graphviz ? VP_PLAN_GRAPHVIZ : VP_PLAN_TEXT;
    const char *plan;
    vp_error err;
    if ((saved && vp_file_commit(saved, &err) != VP_OK) ||
        vp_graph_plan(graph, &config, format, &plan, &err) != VP_OK)
        return cli_report(&err);
    fputs(plan, stdout);
    return CLI_OK;
}

static vp_status start_saving(vp_graph *graph, const char *path, vp_file **out, vp_error *err) {
    const char *json;
    VP_TRY(vp_graph_save(graph, &json, err));
    vp_file_config config = {.size = sizeof config, .interrupted = cli_was_interrupted};
    VP_TRY(vp_file_create(path, &config, out, err));
    return vp_file_write(*out, json, (int64_t)strlen(json), err);
}

static int use_graph(vp_graph *graph, const run_options *options) {
    vp_file *saved = NULL;
    vp_error err;
    int status;
    if (options->save && start_saving(graph, options->save, &saved, &err) != VP_OK)
        status = cli_report(&err);
    else if (options->dry_run || options->graphviz)
        status = show_plan(graph, options, saved);
    else if (options->trace)
        status = trace_graph(graph, options, saved);
    else
        status = run_graph(graph, options, saved);
    vp_file_close(saved);
    return status;
}

static bool holds_other_data(const char *path) {
    struct stat info;
    if (!strcmp(path, "-") || is_named_json(path) || stat(path, &info) || !S_ISREG(info.st_mode))
        return false;
    FILE *file = fopen(path, "re");
    int first = file ? fgetc(file) : EOF;
    if (file)
        fclose(file);
    return first != EOF && first != '{' && first != '[';
}

// No operator says what it reads in a dry run or in one that cannot start, and none reads the first
// video of --trace clips/*.mp4.
static int check_json_output(const run_options *options, const char *option, const char *path) {
    int status = path ? cli_spare_inputs(path, options->words, options->word_count) : CLI_OK;
    if (status == CLI_OK && path && holds_other_data(path))
        return cli_fail(CLI_USAGE, "%s would replace '%s', which is not JSON; choose another name",
                        option, path);
    return status;
}

int run_main(int argc, char **argv) {
    run_options options = {0};
    const cli_option list[] = {
        CLI_PIPELINE_OPTIONS(&options.settings, 32),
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
    if (check_json_output(&options, "--save", options.save) != CLI_OK ||
        check_json_output(&options, "--trace", options.trace) != CLI_OK)
        return CLI_USAGE;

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
