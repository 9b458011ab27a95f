// Turns a file and a sampling rule into jobs.
#ifndef VIDEO_PLANNER_H
#define VIDEO_PLANNER_H

#include "decode/decoders.h"
#include "plan/sampler.h"

#define MAX_PICKS (1 << 24) // frames that `count` and `clip` may pick from one file

typedef struct planner {
    sampling rule;
    int stream; // -1: the best
    int32_t device;
    int threads;
    int64_t read_ahead;
    queue *queue;
    decoders *decoders;
    void (*submit)(void *user, job *j); // adds it to the queue
    void *user;
} planner;

// Submits the file's jobs in order. An error comes after their frames.
vp_status plan_file(const planner *settings, video_file *file, vp_error *err);

typedef struct survey {
    int64_t frames;
    double duration;
    vp_view picture; // the first one's format, size and tags
    uint32_t turn;
    int stream;
    const char *codec;
    const char *container;
} survey;

// Describes a file as plan_file would find it.
vp_status survey_file(video_file *file, int stream, survey *out, vp_error *err);

#endif
