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
    bool has_vmaf;
    int64_t frames;    // to score
    double fps, start; // the instants at which frames are paired; 0 if in order
} ladder;

// ---- score_ladder.c

// Looks at the models and the videos, and settles which frames to pair.
vp_status score_survey(ladder *l);

void score_note(const ladder *l, const char *format, ...) VP_PRINTF(2);

// Adds an operator that reads `inputs` links of `from`.
#define MAX_GIVEN_ATTRS 4
vp_status score_add(const ladder *l, vp_graph *graph, const char *name, const vp_value *attrs,
                    int32_t count, const vp_link *from, int32_t inputs, vp_link *out);

// Runs a graph on the CPU for its first batch, of at most `rows`.
vp_status score_first_batch(const ladder *l, const vp_graph *graph, int32_t rows, const video *v,
                            vp_batch **out);

// ---- score_graph.c

// Adds the reference as output 0 and each scored rendition after it.
vp_status score_build(ladder *l, vp_graph *graph);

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
