// Scoring an encoding ladder. All but score.c is also libvp_score.so, which vp.score() calls.
#ifndef VP_CLI_SCORE_H
#define VP_CLI_SCORE_H

#include <stdbool.h>
#include <stdio.h>
#include <vp_abi/host.h>

#define MAX_RENDITIONS 64
#define MAX_COLUMNS 72
#define WORST_FRAMES 3

// python/vp/_score.py has its twin.
typedef struct score_request {
    const char *const *paths; // the reference, then the renditions
    const char *const *models;
    int32_t path_count;
    int32_t model_count; // 0: the default one, if it is installed
    const char *device;  // these three as in vp_pipeline_config
    int32_t threads;
    int32_t batch_size;
    bool common; // score what all files share, if their lengths or rates differ
    bool phone;
    bool needs_vmaf; // the lack of a model is an error
    int32_t (*interrupted)(void *unused);
    // Optional: what the user should learn, and the frames done so far.
    void (*note)(const char *message);
    void (*progress)(vp_pipeline *pipeline, int64_t frames, bool finished);
} score_request;

typedef struct pooled {
    double mean, harmonic_mean, min, max, percentile_1, percentile_5;
    int64_t worst[WORST_FRAMES]; // places of the lowest scores, or -1
} pooled;

// One score of one rendition, for every frame.
typedef struct column {
    char name[96];
    bool is_feature; // an ingredient of VMAF
    double *values;
    pooled pooled;
} column;

typedef struct rendition {
    char *path;
    int32_t count;
    column columns[MAX_COLUMNS];
} rendition;

typedef struct scores {
    int64_t frames;
    double *indices; // of the reference's frames
    double *times;
    double seconds; // that scoring took
    int32_t count;
    rendition renditions[];
} scores;

// ---- score_run.c

// Free `*out` whatever the result.
vp_status score_run(vp_runtime *runtime, const score_request *request, scores **out, vp_error *err);
void score_free(scores *s);

// NULL if the rendition has no such score.
const column *score_column(const rendition *r, const char *name);

// VMAF, or without it PSNR: what ranks the frames.
const column *score_headline(const rendition *r);

// ---- score_graph.c

vp_status score_fail(vp_error *err, vp_status code, const char *format, ...) VP_PRINTF(3);

// Adds the reference as output 0 and each scored rendition after it, all of at most `*frames`.
vp_status score_build(vp_runtime *runtime, const score_request *request, vp_graph *graph,
                      int64_t *frames, vp_error *err);

// ---- score_text.c and score_plot.c

typedef void score_writer(FILE *out, const scores *s);
score_writer score_write_table, score_write_csv, score_write_plot;

// libvmaf's layout; with several renditions, a list of it.
score_writer score_write_json;

// One rendition in that layout.
void score_write_json_of(FILE *out, const scores *s, const rendition *r);

// Copies text for display, with ? for control characters and for bytes that are not UTF-8.
void score_printable(char *out, size_t size, const char *text);

// As 1:02.040, or 1:01:02.040.
void score_clock(char out[32], double seconds);

// Refuses a name that promises another format than SVG.
vp_status score_check_plot_name(const char *path, vp_error *err);

#endif
