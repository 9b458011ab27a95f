// Turns "this picture, placed so, into that one" into jobs.
#ifndef IMAGE_PLAN_H
#define IMAGE_PLAN_H

#include "geometry.h"

// What decides a picture's recipes, beside the settings. It is compared as bytes.
typedef struct task {
    form from;
    form to;
    placement placement;
    int64_t effect;
} task;

// Luma and chroma; or a picture and the two bars of its letterbox.
#define MAX_STEPS 3

// A recipe, and where its job's addresses lie in the two pictures.
typedef struct step {
    int64_t recipe;
    int32_t from_planes[MAX_CHANNELS];
    int32_t to_plane;
    int64_t to_offset;
} step;

// Collects work. Its memory, and the last task's steps, serve one call after another.
typedef struct planner {
    work work;
    task last;
    step steps[MAX_STEPS];
    recipe recipes[MAX_STEPS];
    int32_t step_count;
} planner;

void clear_work(planner *p);
void free_planner(planner *p);

// Adds the jobs of one frame of `from` and `to`. False if memory ran out.
bool add_task(planner *p, const settings *s, const task *t, const image *from, const image *to,
              int64_t frame);

#endif
