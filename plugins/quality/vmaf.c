// The scorer of quality.vmaf: the features that its models need, each once, and their scores.
#include "method/adm.h"
#include "model.h"
#include "scorer.h"

#include <stdio.h>
#include <string.h>

#define LEAST_SIDE 33

enum { TASK_ADM, TASK_VIF, TASK_MOTION, TASK_NEXT_MOTION, TASKS };

typedef struct vmaf {
    scorer scorer; // its scores are `vmaf`, each model's if there are several, and the features
    gain_limits adm, vif;
    int32_t first_feature;
    feature features[MAX_SCORES]; // at their places among the scores
    int32_t model_count;
    model models[MAX_MODELS];
} vmaf;

static void plan(const scorer *s, const frame *f, const frame *next, task *tasks) {
    const vmaf *v = (const vmaf *)s;
    if (v->adm.count)
        tasks[TASK_ADM] = (task){ADM, f->reference[0], f->distorted[0], v->adm};
    if (v->vif.count)
        tasks[TASK_VIF] = (task){VIF, f->reference[0], f->distorted[0], v->vif};
    if (f->before.data)
        tasks[TASK_MOTION] = (task){MOTION, f->before, f->reference[0]};
    if (f->after.data && !next)
        tasks[TASK_NEXT_MOTION] = (task){MOTION, f->reference[0], f->after};
}

// The limit's place, which is `count` if it is not there.
static int32_t place_of(const gain_limits *limits, float limit) {
    int32_t i = 0;
    while (i < limits->count && limits->value[i] != limit)
        i++;
    return i;
}

static double motion_of(const task *t) { return t->x.data ? t->sums[0] / 256 / area(&t->x) : 0; }

static double adm_of(const task *t, feature f) {
    double numerator = 0;
    double denominator = 0;
    for (int scale = 0; scale < SCALES; scale++)
        if (f.scale == ALL_SCALES || f.scale == scale)
            adm_add_scale(t, scale, place_of(&t->limits, f.limit), &numerator, &denominator);
    return numerator / denominator;
}

static double value_of(feature f, const task *tasks, const task *next_motion) {
    if (f.metric == ADM)
        return adm_of(&tasks[TASK_ADM], f);
    if (f.metric == VIF) {
        const double *quotient = &tasks[TASK_VIF].sums[f.scale * QUOTIENT];
        return quotient[1 + place_of(&tasks[TASK_VIF].limits, f.limit)] / quotient[0];
    }
    double motion = motion_of(&tasks[TASK_MOTION]);
    return f.scale == ALL_SCALES && next_motion->x.data ? fmin(motion, motion_of(next_motion))
                                                        : motion;
}

static void score(const scorer *s, const frame *f, const frame *next, const task *tasks,
                  double *scores) {
    (void)f;
    const vmaf *v = (const vmaf *)s;
    const task *next_motion = &tasks[next ? TASKS + TASK_MOTION : TASK_NEXT_MOTION];
    for (int32_t i = v->first_feature; i < s->count; i++)
        scores[i] = value_of(v->features[i], tasks, next_motion);
    double *of_models = scores + v->first_feature - v->model_count;
    for (int32_t i = 0; i < v->model_count; i++) {
        const model *m = &v->models[i];
        double values[MAX_FEATURES];
        for (int32_t k = 0; k < m->count; k++)
            values[k] = value_of(m->features[k], tasks, next_motion);
        of_models[i] = model_predict(m, values);
    }
    scores[0] = of_models[0];
}

static bool add_limit(vmaf *v, feature f) {
    gain_limits *limits = f.metric == ADM ? &v->adm : &v->vif;
    if (f.metric == MOTION || place_of(limits, f.limit) < limits->count)
        return true;
    if (limits->count == MAX_LIMITS)
        return false;
    limits->value[limits->count++] = f.limit;
    return true;
}

// Reports every feature that the measuring gives, under libvmaf's names.
static void name_features(vmaf *v) {
    const gain_limits none = {1, {DEFAULT_GAIN_LIMIT}};
    for (const known_feature *known = known_features; known->name; known++) {
        const gain_limits *limits = known->metric == ADM   ? &v->adm
                                    : known->metric == VIF ? &v->vif
                                                           : &none;
        for (int32_t i = 0; i < limits->count; i++) {
            float limit = limits->value[i];
            v->features[v->scorer.count] = (feature){known->metric, known->scale, limit};
            snprintf(v->scorer.names[v->scorer.count++], MAX_NAME,
                     limit == DEFAULT_GAIN_LIMIT ? "%s" : "%s_egl_%g", known->name, limit);
        }
    }
}

// A model's score is named after its file, and always starts with "vmaf_".
static void name_model(const char *path, char name[MAX_NAME]) {
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    file += strncmp(file, "vmaf_", 5) == 0 ? 5 : 0;
    const char *dot = strrchr(file, '.');
    int length = (int)(dot && strcmp(dot, ".json") == 0 ? (size_t)(dot - file) : strlen(file));
    snprintf(name, MAX_NAME, "vmaf_%.*s", length, file);
    for (char *c = name; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '_';
}

static vp_status add_model(vp_call *call, vmaf *v, const char *path, bool transform) {
    model *m = &v->models[v->model_count];
    vp_error err;
    if (model_load(path, transform, m, &err) != VP_OK)
        return vp->fail(call, err.code, "%s", err.message);
    v->model_count++;
    const vp_ext_files *files = vp->extension(VP_EXT_FILES);
    VP_TRY(files->reads(call, m->path));
    for (int32_t i = 0; i < m->count; i++)
        if (!add_limit(v, m->features[i]))
            return vp->fail(call, VP_ERR_USAGE,
                            "'%s' makes more than %d gain limits for one feature; score it apart",
                            path, MAX_LIMITS);
    return VP_OK;
}

static vp_status set_up(vp_call *call, const vp_args *args, vmaf *v) {
    const vp_value *list = args->attrs[VMAF_MODEL];
    const char *const *paths = list->list;
    if (list->count == 0)
        return vp->fail(call, VP_ERR_USAGE, "model is empty; name at least one");
    for (int64_t i = 0; i < list->count; i++) {
        VP_TRY(add_model(call, v, paths[i], args->attrs[VMAF_TRANSFORM]->i));
        if (list->count == 1)
            break;
        char *name = v->scorer.names[v->scorer.count++];
        name_model(paths[i], name);
        for (int64_t k = 0; k < i; k++)
            if (strcmp(v->scorer.names[1 + k], name) == 0)
                return vp->fail(call, VP_ERR_USAGE, "'%s' and '%s' would both give %s; rename one",
                                paths[k], paths[i], name);
    }
    v->first_feature = v->scorer.count;
    name_features(v);
    return VP_OK;
}

static void free_models(vmaf *v) {
    for (int32_t i = 0; i < v->model_count; i++)
        model_free(&v->models[i]);
}

vp_status vmaf_create(vp_call *call, const vp_args *args, void **state) {
    _Static_assert(1 + MAX_MODELS + 2 + (2 * SCALES + 1) * MAX_LIMITS <= MAX_SCORES, "all fit");
    vmaf v = {.scorer = {.demands.least_side = LEAST_SIDE,
                         .kinds = TASKS,
                         .count = 1,
                         .names = {"vmaf"},
                         .plan = plan,
                         .score = score}};
    vp_status status = set_up(call, args, &v);
    if (status == VP_OK)
        status = scorer_create(call, args, &v.scorer, sizeof v, state);
    if (status != VP_OK)
        free_models(&v);
    return status;
}

void vmaf_destroy(vp_call *call, const vp_args *args) {
    free_models(args->state);
    scorer_destroy(call, args);
}
