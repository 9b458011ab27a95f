#include "operator.h"

#include "cpu/cpu.h"
#include "cuda/launch.h"
#include "plan.h"
#include "result.h"

#include <pthread.h>
#include <stdlib.h>

// What one call works with. Calls take these from the operator and put them back.
typedef struct worker {
    struct worker *next;
    planner planner;
    cpu_scratch cpu;
    cuda_cache cuda;
    placement *placements; // of the current row's frames
    int64_t placement_room;
} worker;

typedef struct state {
    settings settings;
    pthread_mutex_t lock;
    worker *idle;
} state;

// One call in progress.
typedef struct context {
    vp_call *call;
    const vp_args *args;
    const settings *settings;
    worker *worker;
    int64_t placement_count; // 1 if the frames share one
} context;

vp_status create_operator(vp_call *call, const vp_args *args, void **out) {
    state wanted = {.lock = PTHREAD_MUTEX_INITIALIZER};
    VP_TRY(read_settings(call, args, *(const int32_t *)args->state, &wanted.settings));
    state *s = malloc(sizeof *s);
    if (!s)
        return vp_no_memory(call);
    *s = wanted;
    *out = s;
    return VP_OK;
}

void destroy_operator(vp_call *call, const vp_args *args) {
    (void)call;
    state *s = args->state;
    while (s->idle) {
        worker *w = s->idle;
        s->idle = w->next;
        free_planner(&w->planner);
        free_cpu_scratch(&w->cpu);
        free_cuda_cache(&w->cuda);
        free(w->placements);
        free(w);
    }
    pthread_mutex_destroy(&s->lock);
    free(s);
}

static vp_status execute_on_cpu(const context *c, const work *todo) {
    const kernels *k = choose_kernels(c->args->simd);
    bool is_past_caches = outgrows_caches(todo);
    for (const job *j = todo->jobs; j < todo->jobs + todo->job_count; j++) {
        if (vp->cancelled(c->args->op))
            return VP_ERR_CANCELLED;
        if (!run_on_cpu(k, &c->worker->cpu, &todo->recipes[j->recipe], j, is_past_caches))
            return vp_no_memory(c->call);
    }
    return VP_OK;
}

// Does the work that has been planned so far.
static vp_status execute(const context *c) {
    const work *todo = &c->worker->planner.work;
    if (todo->job_count == 0)
        return VP_OK;
    vp_status status = c->args->device == VP_CPU
                           ? execute_on_cpu(c, todo)
                           : run_on_cuda(c->call, c->args->op, &c->worker->cuda, todo);
    clear_work(&c->worker->planner);
    return status;
}

static vp_status plan_frames(const context *c, const image *from, const image *to,
                             const placement *placements, int64_t count, int32_t effect) {
    task t = {.from = from->form, .to = to->form, .effect = effect};
    for (int64_t frame = 0; frame < from->frames; frame++) {
        t.placement = placements[count > 1 ? frame : 0];
        if (!add_task(&c->worker->planner, c->settings, &t, from, to, frame))
            return vp_no_memory(c->call);
    }
    return VP_OK;
}

// Replaces `in` by a copy whose colours are multiplied by their alpha, so that what is transparent
// does not bleed into its neighbours.
static vp_status premultiply(const context *c, image *in) {
    const form *f = &in->form;
    placement whole = {.x = {0, f->width, f->width, 0, f->width, 0, f->width},
                       .y = {0, f->height, f->height, 0, f->height, 0, f->height}};
    image copy = *in;
    vp_view like;
    problem impossible;
    view_for_image(&copy, &like, &impossible);
    const vp_view *made;
    VP_TRY(vp->alloc(c->call, &like, 0, &made));
    attach_image(&copy, made);
    VP_TRY(plan_frames(c, in, &copy, &whole, 1, EFFECT_PREMULTIPLY));
    *in = copy;
    return execute(c);
}

static vp_status make_dense(const context *c, const vp_view *view, image *in) {
    vp_view like = vp_tensor_view(view->dtype, view->ndim, view->shape);
    const vp_view *dense;
    VP_TRY(vp->alloc(c->call, &like, 0, &dense));
    VP_TRY(vp->copy(c->call, dense->item, view->item));
    VP_TRY(vp->use(c->call, dense->item, VP_READ, NULL));
    attach_image(in, dense);
    return VP_OK;
}

// Places each frame of a row. VP_ERR_INPUT, with the reason in `why`, if the row is bad.
static vp_status place_frames(context *c, int32_t row, const vp_view *view, const image *in,
                              problem *why) {
    worker *w = c->worker;
    choices chosen;
    if (!make_choices(c->settings, c->args, row, view->item, in->frames, &chosen, why))
        return VP_ERR_INPUT;
    c->placement_count = chosen.boxes ? chosen.boxes->count / 4 : 1;
    if (c->placement_count > w->placement_room) {
        free(w->placements);
        w->placements = malloc((size_t)c->placement_count * sizeof(placement));
        w->placement_room = w->placements ? c->placement_count : 0;
    }
    if (!w->placements)
        return vp_no_memory(c->call);
    for (int64_t i = 0; i < c->placement_count; i++) {
        placement *p = &w->placements[i];
        if (!place(c->settings, &in->form, &chosen, i, p, why))
            return VP_ERR_INPUT;
        if (p->x.total != w->placements->x.total || p->y.total != w->placements->y.total) {
            refuse(why, "the boxes give frames of different sizes, which one tensor cannot hold: "
                        "give size=H,W or a fit");
            return VP_ERR_INPUT;
        }
    }
    return VP_OK;
}

static vp_status plan_row(context *c, int32_t row, problem *why) {
    const settings *s = c->settings;
    const vp_view *view = vp->input(c->call, 0, row);
    image in;
    if (!read_image(s, view, &in, why))
        return VP_ERR_INPUT;
    VP_TRY(place_frames(c, row, view, &in, why));
    const placement *placements = c->worker->placements;
    image out = describe_result(s, &in, placements);
    vp_view like;
    if (!view_for_image(&out, &like, why))
        return VP_ERR_INPUT;

    const vp_view *made;
    VP_TRY(vp->output(c->call, 0, row, &like, &made));
    if (s->operation != OP_CONVERT)
        VP_TRY(record_placement(c->call, view, made, placements, c->placement_count));
    if (in.frames == 0)
        return VP_OK;
    attach_image(&out, made);
    if (in.is_scattered)
        VP_TRY(make_dense(c, view, &in));
    int32_t effect = tone_effect(s, &in.form);
    bool is_resized = out.form.width != in.form.width || out.form.height != in.form.height;
    if (s->operation == OP_RESIZE && channels_of(in.form.format) == 4 && is_resized &&
        s->filter != FILTER_NEAREST) {
        VP_TRY(premultiply(c, &in));
        effect = EFFECT_UNPREMULTIPLY;
    }
    return plan_frames(c, &in, &out, placements, c->placement_count, effect);
}

static vp_status run_rows(context *c) {
    clear_work(&c->worker->planner);
    for (int32_t row = 0; row < c->args->rows; row++) {
        problem why;
        why.text[0] = '\0';
        vp_status status = plan_row(c, row, &why);
        if (why.text[0])
            vp->reject(c->call, row, "%s", why.text);
        else if (status != VP_OK)
            return status;
    }
    return execute(c);
}

vp_status run_operator(vp_call *call, const vp_args *args) {
    state *s = args->state;
    pthread_mutex_lock(&s->lock);
    worker *w = s->idle;
    if (w)
        s->idle = w->next;
    pthread_mutex_unlock(&s->lock);
    if (!w)
        w = calloc(1, sizeof *w);
    if (!w)
        return vp_no_memory(call);

    context c = {.call = call, .args = args, .settings = &s->settings, .worker = w};
    vp_status status = run_rows(&c);

    pthread_mutex_lock(&s->lock);
    w->next = s->idle;
    s->idle = w;
    pthread_mutex_unlock(&s->lock);
    return status;
}
