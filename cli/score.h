// Scoring an encoding ladder. All but score.c is also libvp_score.so, which vp.score() calls.
#ifndef VP_CLI_SCORE_H
#define VP_CLI_SCORE_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <vp_abi/host.h>

#define MAX_RENDITIONS 64
#define MAX_COLUMNS 72
#define WORST_FRAMES 3
#define DEFAULT_BATCH 8 // pulled pictures are only held for their properties

// python/vp/_score.py has its twin.
typedef struct score_request {
    const char *const *paths; // the reference, then the renditions
    const char *const *models;
    int32_t path_count;
    int32_t model_count;           // 0: the default one, if it is installed
    const char *csv, *json, *plot; // files to write, or NULL
    const char *align;             // "order", "time", or NULL if the files must agree in both
    double min_vmaf;               // NAN if there is none
    const char *device;            // these three as in vp_pipeline_config
    int32_t threads;
    int32_t batch_size;
    bool phone;
    bool ignore_tags;
    bool force;     // score a rendition that has another shape or is out of step
    bool in_python; // messages name keywords, not options
    int32_t (*interrupted)(void *unused);
    void (*note)(const char *message); // what the user should learn
    // Optional: the frames done so far.
    void (*progress)(vp_pipeline *pipeline, int64_t frames, bool finished);
} score_request;

// An option in a message, as this request's user would write it.
static inline const char *score_spell(const score_request *r, const char *option,
                                      const char *keyword) {
    return r->in_python ? keyword : option;
}

static inline vp_status score_no_memory(vp_error *err) {
    return vp_error_set(err, VP_ERR_MEMORY, "out of memory");
}

static inline bool score_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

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
    const char *path; // the request's
    int64_t frames;
    double *indices; // of the reference's frames
    double *times;
    double seconds; // that scoring took
    int32_t count;
    column columns[MAX_COLUMNS];
} rendition;

typedef struct scores {
    int32_t count;
    rendition renditions[];
} scores;

// ---- score_run.c

// Scores, and writes the request's files. Free `*out` whatever the result.
vp_status score_run(vp_runtime *runtime, const score_request *request, scores **out, vp_error *err);

// ---- score_table.c

// NULL if there is no memory.
scores *score_create(const score_request *request);
void score_free(scores *s);

// Keeps a scored item, and where its reference is. The first call makes room for `most`.
vp_status score_keep(rendition *r, const vp_item *reference, const vp_item *item, int64_t most,
                     vp_error *err);

vp_status score_pool(rendition *r, vp_error *err);

// NULL if the rendition has no such score.
const column *score_column(const rendition *r, const char *name);

// VMAF, or without it PSNR: what ranks the frames.
const column *score_headline(const rendition *r);

// Whether every rendition's mean reaches `min_vmaf`, which may be NAN. If not, `err` says so.
bool score_passes(const scores *s, double min_vmaf, vp_error *err);

// ---- score_files.c

// A file to write: of all renditions, or as JSON of one.
typedef void score_writer(FILE *out, const scores *s);
typedef struct score_file {
    vp_file *file;
    score_writer *write;
    int32_t rendition;
} score_file;

typedef struct score_files {
    int32_t count;
    score_file at[2 + MAX_RENDITIONS];
} score_files;

// `*files` starts as zeros. Close them whatever the result.
vp_status score_open_files(const score_request *request, score_files *files, vp_error *err);
vp_status score_write_files(const score_files *files, const scores *s, vp_error *err);
void score_close_files(score_files *files);

// ---- score_text.c and score_plot.c

score_writer score_write_table, score_write_csv, score_write_plot;

// libvmaf's layout; with several renditions, a list of it.
score_writer score_write_json;

// One rendition in that layout.
void score_write_json_of(FILE *out, const rendition *r);

// Copies text for display, with ? for control characters and for bytes that are not UTF-8.
void score_printable(char *out, size_t size, const char *text);

#endif
