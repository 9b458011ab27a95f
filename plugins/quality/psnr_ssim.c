// The scorers of quality.psnr and quality.ssim.
#include "method/psnr.h"
#include "method/ssim.h"
#include "scorer.h"

static void plan_psnr(const scorer *s, const frame *f, const frame *next, task *tasks) {
    (void)s, (void)next;
    for (int32_t i = 0; i < f->planes; i++)
        tasks[i] = (task){PSNR, f->reference[i], f->distorted[i]};
}

static double decibels(const task *t) {
    int depth = psnr_depth(&t->x, &t->y);
    double peak = (1 << depth) - 1;
    double error = fmax(t->sums[0] / area(&t->x), 1e-16);
    return fmin(10 * log10(peak * peak / error), 6 * depth + 12);
}

static void score_psnr(const scorer *s, const frame *f, const frame *next, const task *tasks,
                       double *scores) {
    (void)next;
    for (int32_t i = 0; i < s->count; i++)
        scores[i] = i < f->planes ? decibels(&tasks[i]) : NAN;
}

vp_status psnr_create(vp_call *call, const vp_args *args, void **state) {
    const scorer s = {.demands.chroma = true,
                      .kinds = 3,
                      .count = 3,
                      .names = {"psnr_y", "psnr_cb", "psnr_cr"},
                      .plan = plan_psnr,
                      .score = score_psnr};
    return scorer_create(call, args, &s, sizeof s, state);
}

static void plan_ssim(const scorer *s, const frame *f, const frame *next, task *tasks) {
    (void)s, (void)next;
    tasks[0] = (task){SSIM, f->reference[0], f->distorted[0]};
}

static void score_ssim(const scorer *s, const frame *f, const frame *next, const task *tasks,
                       double *scores) {
    (void)s, (void)next;
    ssim_shape shape = ssim_shape_of(f->reference);
    scores[0] = tasks->sums[0] / ((double)shape.columns * shape.rows);
}

vp_status ssim_create(vp_call *call, const vp_args *args, void **state) {
    const scorer s = {.demands.least_side = SSIM_WINDOW,
                      .kinds = 1,
                      .count = 1,
                      .names = {"ssim"},
                      .plan = plan_ssim,
                      .score = score_ssim};
    return scorer_create(call, args, &s, sizeof s, state);
}
