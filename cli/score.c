// vp score: the options, the files and the exit status.
#include "score.h"
#include "cli.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NAME_MARK "{name}"

// A file to write: of all renditions, or as JSON of one.
typedef struct output {
    char path[PATH_MAX];
    score_writer *write;
    int32_t rendition;
    cli_file file;
} output;

typedef struct job {
    cli_settings settings;
    cli_list models;
    const char *csv, *json, *plot;
    double min_vmaf;
    bool quiet;
    score_request request;
    int32_t count;
    output outputs[2 + MAX_RENDITIONS];
} job;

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

static void add_output(job *j, const char *path, score_writer *write) {
    if (!path)
        return;
    output *o = &j->outputs[j->count++];
    snprintf(o->path, sizeof o->path, "%s", path);
    o->write = write;
}

static void add_json_outputs(job *j) {
    const char *mark = j->json ? strstr(j->json, NAME_MARK) : NULL;
    if (!mark) {
        add_output(j, j->json, score_write_json);
        return;
    }
    for (int32_t i = 0; i + 1 < j->request.path_count && i < MAX_RENDITIONS; i++) {
        const char *name = basename(j->request.paths[1 + i]);
        const char *dot = strrchr(name, '.');
        output *o = &j->outputs[j->count++];
        snprintf(o->path, sizeof o->path, "%.*s%.*s%s", (int)(mark - j->json), j->json,
                 (int)(dot ? (size_t)(dot - name) : strlen(name)), name, mark + strlen(NAME_MARK));
        o->rendition = i;
    }
}

// Before the work, so that a wrong name costs none.
static int open_outputs(job *j) {
    vp_error err;
    if (j->plot && score_check_plot_name(j->plot, &err) != VP_OK)
        return cli_report(&err);
    add_output(j, j->csv, score_write_csv);
    add_json_outputs(j);
    add_output(j, j->plot, score_write_plot);
    for (output *o = j->outputs; o < j->outputs + j->count; o++) {
        int status = cli_file_open(&o->file, o->path, NULL, 0);
        if (status != CLI_OK)
            return status;
    }
    return CLI_OK;
}

static int write_outputs(job *j, const scores *s) {
    FILE *table = stdout;
    for (output *o = j->outputs; o < j->outputs + j->count; o++) {
        if (strcmp(o->path, "-") == 0 || strcmp(o->path, "/dev/stdout") == 0)
            table = stderr;
        if (o->write)
            o->write(o->file.stream, s);
        else
            score_write_json_of(o->file.stream, s, &s->renditions[o->rendition]);
        int status = cli_file_commit(&o->file);
        if (status != CLI_OK)
            return status;
    }
    if (!j->quiet)
        score_write_table(table, s);
    if (fflush(table) != 0)
        return cli_fail(CLI_FAILED, "cannot print the table: %s", strerror(errno));
    return CLI_OK;
}

static int judge(const scores *s, double least) {
    int status = CLI_OK;
    for (const rendition *r = s->renditions; r < s->renditions + s->count; r++) {
        double mean = score_headline(r)->pooled.mean;
        if (mean < least)
            status = cli_fail(CLI_FAILED, "'%s' has a mean VMAF of %.6f, below --min-vmaf %g",
                              r->path, mean, least);
    }
    return status;
}

static int run_job(job *j) {
    score_request *request = &j->request;
    request->models = j->models.at;
    request->model_count = j->models.count;
    request->needs_vmaf = !isnan(j->min_vmaf);
    request->device = j->settings.device;
    request->threads = j->settings.threads;
    request->batch_size = j->settings.batch_size;
    request->interrupted = cli_pipeline_config(&j->settings).interrupted;
    request->note = say_note;
    request->progress = j->quiet ? NULL : show_progress;
    int status = open_outputs(j);
    if (status != CLI_OK)
        return status;

    vp_runtime *runtime;
    scores *s = NULL;
    vp_error err;
    if (cli_runtime(&j->settings, &runtime, &err) != VP_OK ||
        score_run(runtime, request, &s, &err) != VP_OK) {
        status = cli_report(&err);
    } else {
        status = write_outputs(j, s);
        if (status == CLI_OK && request->needs_vmaf)
            status = judge(s, j->min_vmaf);
    }
    score_free(s);
    vp_runtime_destroy(runtime);
    return status;
}

int score_main(int argc, char **argv) {
    static job j = {.min_vmaf = NAN}; // too large for a small stack
    const cli_option options[] = {
        {"--model", "FILE", "a libvmaf JSON model, or an installed one's name; may be repeated",
         .list = &j.models},
        {"--phone", NULL, "apply the model's transform for a phone's screen",
         .flag = &j.request.phone},
        {"--common", NULL, "if lengths or rates differ, score the part that all files share",
         .flag = &j.request.common},
        {"--csv", "FILE", "write a row for each frame of each rendition", .text = &j.csv},
        {"--json", "FILE", "write libvmaf's JSON; with " NAME_MARK ", a file for each rendition",
         .text = &j.json},
        {"--plot", "FILE", "write an SVG chart of score against time", .text = &j.plot},
        {"--min-vmaf", "N", "exit with 1 if a rendition's mean VMAF is below N",
         .number = &j.min_vmaf, .min = 0, .max = 100},
        CLI_PIPELINE_OPTIONS(&j.settings),
        {"--quiet", NULL, "leave out the progress and the table", .flag = &j.quiet},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "vp score [OPTION]... REF DIST...",
        .about = "Scores each DIST against REF with PSNR, SSIM and VMAF, decoding REF once.\n"
                 "A rendition of another size is scaled to REF's. VMAF needs one of the models at\n"
                 "https://github.com/Netflix/vmaf/tree/master/model.",
        .examples = "  vp score source.mkv encoded.mp4 --model vmaf_v0.6.1.json\n"
                    "  vp score source.mkv 1080p.mp4 720p.mp4 --csv frames.csv --plot ladder.svg\n"
                    "  vp score source.y4m encoded.mp4 --min-vmaf 93 --quiet\n",
        .options = options,
    };
    j.request.path_count = cli_parse(&syntax, argc, argv);
    j.request.paths = (const char *const *)argv;
    int status = run_job(&j);
    for (int32_t i = 0; i < j.count; i++)
        cli_file_close(&j.outputs[i].file);
    return status;
}
