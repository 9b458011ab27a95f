// vp score: the options, the table and the exit status.
#include "score.h"
#include "cli.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static void say_note(const char *message) { cli_say("%s", message); }

static void show_progress(vp_pipeline *pipeline, int64_t frames, bool finished) {
    if (!finished) {
        cli_progress(pipeline, frames, "frames");
        return;
    }
    char done[64];
    snprintf(done, sizeof done, "%" PRId64 " frame%s", frames, frames == 1 ? "" : "s");
    cli_summary(pipeline, done);
}

static bool is_stdout(const char *path) {
    return path && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0);
}

static int report(const score_request *request, const scores *s, bool quiet) {
    bool taken = is_stdout(request->csv) || is_stdout(request->json) || is_stdout(request->plot);
    FILE *table = taken ? stderr : stdout;
    if (!quiet)
        score_write_table(table, s);
    if (fflush(table) != 0)
        return cli_fail(CLI_FAILED, "cannot print the table: %s", strerror(errno));
    vp_error err;
    return score_passes(s, request->min_vmaf, &err) ? CLI_OK : cli_report(&err);
}

static int run(score_request *request, const cli_settings *settings, bool quiet) {
    request->device = settings->device;
    request->threads = settings->threads;
    request->batch_size = settings->batch_size;
    request->interrupted = cli_pipeline_config(settings).interrupted;
    request->note = say_note;
    request->progress = quiet ? NULL : show_progress;

    vp_runtime *runtime;
    scores *s = NULL;
    vp_error err;
    vp_status status = cli_runtime(settings, &runtime, &err);
    if (status == VP_OK)
        status = score_run(runtime, request, &s, &err);
    int result = status == VP_OK ? report(request, s, quiet) : cli_report(&err);
    score_free(s);
    vp_runtime_destroy(runtime);
    return result;
}

int score_main(int argc, char **argv) {
    score_request request = {.min_vmaf = NAN};
    cli_settings settings = {0};
    cli_list models = {0};
    bool quiet = false;
    const cli_option options[] = {
        {"--model", "FILE", "a libvmaf JSON model, or an installed one's name; may be repeated",
         .list = &models},
        {"--phone", NULL, "apply the model's transform for a phone's screen",
         .flag = &request.phone},
        {"--csv", "FILE", "write a row for each frame of each rendition", .text = &request.csv},
        {"--json", "FILE", "write libvmaf's JSON; with {name} or {path}, a file for each DIST",
         .text = &request.json},
        {"--plot", "FILE", "write an SVG chart of score against time", .text = &request.plot},
        {"--min-vmaf", "N", "exit with 1 if a rendition's mean VMAF is below N",
         .number = &request.min_vmaf, .min = 0, .max = 100},
        {"--align", "order|time", "score the common part of files whose lengths or rates differ",
         .text = &request.align},
        {"--ignore-tags", NULL, "compare samples as they are, whatever the colour tags say",
         .flag = &request.ignore_tags},
        {"--force", NULL, "score a rendition that has another shape or is out of step",
         .flag = &request.force},
        CLI_PIPELINE_OPTIONS(&settings, DEFAULT_BATCH),
        {"--quiet", NULL, "leave out the progress and the table", .flag = &quiet},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "vp score [OPTION]... REF DIST...",
        .about = "Scores each DIST against REF with PSNR, SSIM and VMAF, decoding REF once.\n"
                 "A rendition is brought to REF's size and colours. VMAF needs one of the models\n"
                 "at https://github.com/Netflix/vmaf/tree/master/model.",
        .examples = "  vp score source.mkv encoded.mp4 --model vmaf_v0.6.1.json\n"
                    "  vp score source.mkv 1080p.mp4 720p.mp4 --csv frames.csv --plot ladder.svg\n"
                    "  vp score source.y4m encoded.mp4 --min-vmaf 93 --quiet\n",
        .options = options,
    };
    request.path_count = cli_parse(&syntax, argc, argv);
    request.paths = (const char *const *)argv;
    request.models = models.at;
    request.model_count = models.count;
    return run(&request, &settings, quiet);
}
