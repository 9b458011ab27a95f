// What the three operators share: a scorer turns frames into tasks, and their sums into scores.
#ifndef QUALITY_SCORER_H
#define QUALITY_SCORER_H

#include "cpu/cpu.h"
#include "frames.h"

#define MAX_SCORES 64
#define MAX_NAME 96

typedef struct scorer scorer;
struct scorer {
    demands demands;
    int32_t kinds; // of task for each frame
    int32_t count; // of scores
    char names[MAX_SCORES][MAX_NAME];
    // `next` is the frame that follows `f` in this call, or NULL. Its tasks follow those of `f`.
    void (*plan)(const scorer *s, const frame *f, const frame *next, task *tasks);
    // A score that the frame does not have is NAN.
    void (*score)(const scorer *s, const frame *f, const frame *next, const task *tasks,
                  double *scores);
    cpu_kernel *cpu;
};

// Sets `*state` to a copy of the `bytes` bytes that start with `s`. The operator's last attributes
// are format and ignore_tags.
vp_status scorer_create(vp_call *call, const vp_args *args, const scorer *s, size_t bytes,
                        void **state);
vp_status scorer_run(vp_call *call, const vp_args *args);
void scorer_destroy(vp_call *call, const vp_args *args);

vp_status psnr_create(vp_call *call, const vp_args *args, void **state);
vp_status ssim_create(vp_call *call, const vp_args *args, void **state);
vp_status vmaf_create(vp_call *call, const vp_args *args, void **state);
void vmaf_destroy(vp_call *call, const vp_args *args);

enum { VMAF_MODEL, VMAF_TRANSFORM }; // its first attributes

INLINE double area(const plane_view *p) { return (double)p->width * p->height; }

#endif
