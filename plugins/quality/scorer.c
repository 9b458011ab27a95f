#include "scorer.h"

#include "cuda/cuda.h"

#include <stdlib.h>
#include <string.h>

static cpu_kernel *cpu_kernel_for(int32_t simd) {
#ifdef __x86_64__
    if (simd != VP_SIMD_NONE)
        return simd == VP_SIMD_AVX2 ? measure_avx2 : measure_avx512;
#endif
    (void)simd;
    return measure_plain;
}

vp_status scorer_create(vp_call *call, const vp_args *args, const scorer *s, size_t bytes,
                        void **state) {
    const vp_value *format = args->attrs[args->attr_count - 2];
    const vp_value *ignore_tags = args->attrs[args->attr_count - 1];
    uint32_t known = format->type == VP_UNSET ? 0 : vp->format_from_name(format->s);
    if (format->type != VP_UNSET && !known)
        return vp->fail(call, VP_ERR_USAGE, "unknown format '%s'; try gray, gray10le or yuv420p",
                        format->s);
    scorer *copy = malloc(bytes);
    if (!copy)
        return vp_no_memory(call);
    memcpy(copy, s, bytes);
    copy->demands.format = known;
    copy->demands.ignore_tags = ignore_tags->i;
    copy->cpu = cpu_kernel_for(args->simd);
    *state = copy;
    return VP_OK;
}

void scorer_destroy(vp_call *call, const vp_args *args) {
    (void)call;
    free(args->state);
}

static vp_status measure(vp_call *call, const vp_args *args, const task_table *table) {
#ifdef VP_HAVE_CUDA
    if (args->device != VP_CPU)
        return measure_on_cuda(call, table);
#endif
    const scorer *s = args->state;
    arena scratch = {0};
    for (task *t = table->tasks; t < table->tasks + table->frames * table->kinds; t++) {
        if (vp->cancelled(args->op))
            return VP_ERR_CANCELLED;
        while (t->x.data) {
            scratch.wanted = 0;
            s->cpu(t, &scratch);
            if (arena_fits(&scratch))
                break;
            vp_view like = vp_bytes_view(scratch.wanted);
            const vp_view *memory;
            VP_TRY(vp->alloc(call, &like, 0, &memory));
            scratch = (arena){memory->data, scratch.wanted};
        }
    }
    return VP_OK;
}

// A task whose sum is 0 unless a sample has bits above the plane's depth. It is the error between
// those bits and zeros, which is what a shift by 16 leaves.
static task overflow_task(plane_view plane) {
    task t = {PSNR, plane, plane};
    t.x.shift = 0;
    t.y.shift = 16;
    t.x.depth = t.y.depth = (uint8_t)(16 - plane.depth);
    return t;
}

// Rejects the rows whose samples would wrap when the kernels shift them, and marks their frames.
static vp_status check_depth(vp_call *call, const vp_args *args, frame *frames, int64_t count) {
    bool needed = false;
    for (int64_t i = 0; i < count; i++)
        needed |= frames[i].may_overflow[REFERENCE] || frames[i].may_overflow[DISTORTED];
    if (!needed)
        return VP_OK;
    enum { KINDS = 2 * 3 }; // each plane of each port
    task_table table = {calloc(count, KINDS * sizeof(task)), count, KINDS};
    if (!table.tasks)
        return vp_no_memory(call);
    for (int64_t i = 0; i < count * KINDS; i++) {
        const frame *f = &frames[i / KINDS];
        int port = (int)(i % 2);
        int plane = (int)(i % KINDS / 2);
        if (f->may_overflow[port] && plane < f->planes)
            table.tasks[i] = overflow_task(port ? f->distorted[plane] : f->reference[plane]);
    }
    vp_status status = measure(call, args, &table);
    int32_t rejected = VP_NO_ROW;
    for (int64_t i = 0; status == VP_OK && i < count * KINDS; i++) {
        frame *f = &frames[i / KINDS];
        if (table.tasks[i].sums[0] == 0 || f->row == rejected)
            continue;
        rejected = f->row;
        f->rejects_row = true;
        reject_overflow(call, f, (int)(i % 2), ((const scorer *)args->state)->demands.format);
    }
    free(table.tasks);
    return status;
}

// Passes each row's distorted item on. `scores` holds all frames' first score, then their second.
static vp_status emit_rows(vp_call *call, const scorer *s, const frame *frames, int64_t count,
                           const double *scores) {
    for (int64_t first = 0, end = 0; first < count; first = end) {
        int32_t row = frames[first].row;
        bool rejected = false;
        while (end < count && frames[end].row == row)
            rejected |= frames[end++].rejects_row;
        if (rejected)
            continue;
        const vp_view *out;
        VP_TRY(vp->emit(call, 0, row, vp->input(call, DISTORTED, row)->item, &out));
        for (int32_t i = 0; i < s->count; i++) {
            const double *values = scores + i * count + first;
            if (isnan(*values))
                continue;
            VP_TRY(vp_set_prop(call, out,
                               frames[first].in_clip
                                   ? vp_list(s->names[i], VP_FLOAT, values, end - first)
                                   : vp_float(s->names[i], *values)));
        }
    }
    return VP_OK;
}

static const frame *next_frame(const frame *frames, int64_t count, int64_t i) {
    return i + 1 < count && frames[i + 1].follows ? &frames[i + 1] : NULL;
}

static vp_status score_frames(vp_call *call, const vp_args *args, const frame *frames,
                              const task_table *table, double *scores) {
    const scorer *s = args->state;
    int64_t count = table->frames;
    for (int64_t i = 0; i < count; i++)
        s->plan(s, &frames[i], next_frame(frames, count, i), &table->tasks[i * s->kinds]);
    VP_TRY(measure(call, args, table));
    for (int64_t i = 0; i < count; i++) {
        double own[MAX_SCORES];
        s->score(s, &frames[i], next_frame(frames, count, i), &table->tasks[i * s->kinds], own);
        for (int32_t k = 0; k < s->count; k++)
            scores[k * count + i] = own[k];
    }
    return emit_rows(call, s, frames, count, scores);
}

vp_status scorer_run(vp_call *call, const vp_args *args) {
    const scorer *s = args->state;
    frame *frames = NULL;
    task_table table = {.kinds = s->kinds};
    vp_status status = list_frames(call, args->rows, &s->demands, &frames, &table.frames);
    if (status == VP_OK)
        status = check_depth(call, args, frames, table.frames);
    if (status == VP_OK && table.frames > 0) {
        table.tasks = calloc(table.frames, s->kinds * sizeof(task));
        double *scores = calloc(table.frames, s->count * sizeof(double));
        status = table.tasks && scores ? score_frames(call, args, frames, &table, scores)
                                       : vp_no_memory(call);
        free(table.tasks);
        free(scores);
    }
    free(frames);
    return status;
}
