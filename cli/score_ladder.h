// The videos of a request, and how they are brought to agree with the reference.
#ifndef VP_CLI_SCORE_LADDER_H
#define VP_CLI_SCORE_LADDER_H

#include "score.h"

typedef struct video {
    const char *path;
    int64_t frames;
    double rate;
    vp_view picture;  // the first frame's size, format and tags
    bool ignore_tags; // its samples are compared as they are
} video;

typedef struct ladder {
    const score_request *request;
    vp_runtime *runtime;
    vp_error *err;
    video videos[1 + MAX_RENDITIONS]; // the reference first
    int32_t count;
    bool has_vmaf;
    bool by_time;     // each rendition is then scored in a ladder of its own
    int64_t frames;   // to score: the first of each rendition
    int64_t *indices; // by time, the reference's frame for each of them; otherwise NULL
} ladder;

static inline const char *score_spell_align(const score_request *r, bool by_time) {
    return by_time ? score_spell(r, "--align time", "align='time'")
                   : score_spell(r, "--align order", "align='order'");
}

// ---- score_ladder.c

// Looks at the models and the videos, and counts the frames that all have.
vp_status score_survey(ladder *l);

bool score_same_rate(const video *a, const video *b);

void score_note(const ladder *l, const char *format, ...) VP_PRINTF(2);

// Adds an operator that reads `inputs` links of `from`.
#define MAX_GIVEN_ATTRS 4
vp_status score_add(const ladder *l, vp_graph *graph, const char *name, const vp_value *attrs,
                    int32_t count, const vp_link *from, int32_t inputs, vp_link *out);

// ---- score_rows.c

// A graph that runs on the CPU, so that what it finds holds for every device.
typedef struct score_rows {
    const ladder *ladder;
    const video *video; // to blame if there is no row
    vp_pipeline *pipeline;
    vp_batch *batch;
    int32_t at;
} score_rows;

vp_status score_open_rows(const ladder *l, const vp_graph *graph, const video *v, score_rows *out);

// Lends an item of each output until the next call. At the end, the first is NULL.
vp_status score_next_row(score_rows *rows, vp_item **row);

// Accepts zeros.
void score_close_rows(score_rows *rows);

// ---- score_match.c

// By time, sets the ladder's frames and its indices, for the caller to free whatever the result.
// Fails if the other way of pairing fits far better.
vp_status score_match(ladder *l, const video *v);

// ---- score_graph.c

#define THUMBNAIL_WIDTH 256
#define THUMBNAIL_HEIGHT 144

// Every frame of a video, as 8-bit YUV of that size in the colours that are compared.
vp_status score_open_thumbnails(const ladder *l, const video *v, score_rows *out);

// Whether the video's range or matrix would be converted because of its tags.
bool score_tags_differ(const ladder *l, const video *v);

// Sets the video's ignore_tags if its range tag was lost, and fails if a tag is wrong.
vp_status score_test_tags(const ladder *l, video *v);

// Adds the reference as output 0 and each scored rendition after it.
vp_status score_build(const ladder *l, vp_graph *graph);

// ---- score_step.c

// Watches for renditions that are out of step with the reference. It starts as zeros.
typedef struct step_check {
    vp_op *psnr;
    vp_item *anchor[1 + MAX_RENDITIONS]; // an earlier row
} step_check;

// Takes each row in turn: the reference, then each scored rendition.
vp_status score_check_step(const ladder *l, step_check *c, vp_item *const *row, int64_t place);
void score_end_step_check(step_check *c);

#endif
