// Finding a model's file, and reading its JSON.
#include "model.h"

#include <errno.h>
#include <float.h>
#include <jansson.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const known_feature known_features[] = {
    {"adm2", ADM, ALL_SCALES}, {"adm_scale0", ADM, 0}, {"adm_scale1", ADM, 1},
    {"adm_scale2", ADM, 2},    {"adm_scale3", ADM, 3}, {"motion2", MOTION, ALL_SCALES},
    {"motion", MOTION, 0},     {"vif_scale0", VIF, 0}, {"vif_scale1", VIF, 1},
    {"vif_scale2", VIF, 2},    {"vif_scale3", VIF, 3}, {NULL},
};

typedef struct reader {
    const char *path;
    vp_error *err;
    model *model;
} reader;

#define REMEDY "; vp reads models such as vmaf_v0.6.1, vmaf_v0.6.1neg and vmaf_4k_v0.6.1"

static vp_status refuse(const reader *r, vp_status code, const char *format, ...) VP_PRINTF(3);
static vp_status refuse(const reader *r, vp_status code, const char *format, ...) {
    char cause[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return vp_error_set(r->err, code, "the model '%.500s' %s%s", r->path, cause,
                        code == VP_ERR_INPUT ? REMEDY : "");
}

// NULL for a member that is null too.
static json_t *member(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static bool says(const json_t *value, const char *text) {
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static bool is_true(const json_t *value) { return json_is_true(value) || says(value, "true"); }

static bool read_numbers(const json_t *list, size_t count, double *out) {
    if (json_array_size(list) != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!json_is_number(json_array_get(list, i)))
            return false;
        out[i] = json_number_value(json_array_get(list, i));
    }
    return true;
}

static vp_status read_feature(const reader *r, const json_t *name, json_t *options, feature *out) {
    const known_feature *known = known_features;
    for (char full[64]; known->name; known++) {
        snprintf(full, sizeof full, "VMAF_integer_feature_%s_score", known->name);
        if (says(name, full))
            break;
    }
    if (!known->name)
        return refuse(r, VP_ERR_INPUT, "needs the feature '%s', which vp lacks",
                      json_is_string(name) ? json_string_value(name) : "(not a string)");
    *out = (feature){known->metric, known->scale, DEFAULT_GAIN_LIMIT};
    if (options && !json_is_object(options))
        return refuse(r, VP_ERR_INPUT, "has an entry in feature_opts_dicts that is no object");

    const char *key;
    json_t *value;
    json_object_foreach(options, key, value) {
        if (out->metric == MOTION ||
            strcmp(key, out->metric == ADM ? "adm_enhn_gain_limit" : "vif_enhn_gain_limit") != 0)
            return refuse(r, VP_ERR_INPUT, "needs the option '%s' of %s, which vp lacks", key,
                          known->name);
        double limit = json_number_value(value);
        if (limit < 1 || limit > DEFAULT_GAIN_LIMIT)
            return refuse(r, VP_ERR_INPUT, "must have a number from 1 to 100 for %s", key);
        out->limit = (float)limit;
    }
    return VP_OK;
}

static vp_status read_features(const reader *r, const json_t *dict) {
    const json_t *names = member(dict, "feature_names");
    const json_t *options = member(dict, "feature_opts_dicts");
    size_t count = json_array_size(names);
    if (count < 1 || count > MAX_FEATURES)
        return refuse(r, VP_ERR_INPUT, "must list 1 to %d feature_names", MAX_FEATURES);
    if (options && json_array_size(options) != count)
        return refuse(r, VP_ERR_INPUT, "must have one of feature_opts_dicts for each feature");
    r->model->count = (int32_t)count;
    for (size_t i = 0; i < count; i++)
        VP_TRY(read_feature(r, json_array_get(names, i), json_array_get(options, i),
                            &r->model->features[i]));
    return VP_OK;
}

static vp_status read_scaling(const reader *r, const json_t *dict) {
    model *m = r->model;
    if (says(member(dict, "norm_type"), "none")) {
        for (int32_t i = 0; i <= m->count; i++)
            m->slopes[i] = 1;
    } else if (!says(member(dict, "norm_type"), "linear_rescale")) {
        return refuse(r, VP_ERR_INPUT, "must have the norm_type linear_rescale or none");
    } else if (!read_numbers(member(dict, "slopes"), 1 + m->count, m->slopes) ||
               !read_numbers(member(dict, "intercepts"), 1 + m->count, m->intercepts) ||
               m->slopes[0] == 0) {
        return refuse(r, VP_ERR_INPUT, "must have %d slopes, the first not 0, and %d intercepts",
                      1 + m->count, 1 + m->count);
    }
    double clip[2] = {-FLT_MAX, FLT_MAX};
    const json_t *given = member(dict, "score_clip");
    if (given && (!read_numbers(given, 2, clip) || clip[0] > clip[1]))
        return refuse(r, VP_ERR_INPUT, "has a score_clip that is not [low, high]");
    m->lowest = clip[0];
    m->highest = clip[1];
    return VP_OK;
}

static bool read_transform(const json_t *object, score_transform *t) {
    t->only_raises = is_true(member(object, "out_gte_in"));
    t->only_lowers = is_true(member(object, "out_lte_in"));
    static const char *const keys[] = {"p0", "p1", "p2"};
    bool has_polynomial = false;
    for (int i = 0; i < 3; i++) {
        const json_t *value = member(object, keys[i]);
        if (value && !json_is_number(value))
            return false;
        has_polynomial |= value != NULL;
        t->polynomial[i] = json_number_value(value);
    }
    if (!has_polynomial)
        t->polynomial[1] = 1;

    const json_t *knots = member(object, "knots");
    size_t count = json_array_size(knots);
    if (knots && (count < 2 || count > MAX_KNOTS))
        return false;
    t->knot_count = (int32_t)count;
    for (size_t i = 0; i < count; i++)
        if (!read_numbers(json_array_get(knots, i), 2, t->knots[i]) ||
            (i > 0 && t->knots[i][0] <= t->knots[i - 1][0]))
            return false;
    return json_is_object(object);
}

static vp_status read_model(const reader *r, const json_t *root, bool transform) {
    const json_t *dict = member(root, "model_dict");
    if (!json_is_object(dict))
        return refuse(r, VP_ERR_INPUT, "has no model_dict");
    if (!says(member(dict, "model_type"), "LIBSVMNUSVR"))
        return refuse(r, VP_ERR_INPUT, "does not have the model_type LIBSVMNUSVR");
    VP_TRY(read_features(r, dict));
    VP_TRY(read_scaling(r, dict));

    const json_t *given = member(dict, "score_transform");
    if (transform && !given)
        return refuse(r, VP_ERR_USAGE, "has no score_transform to turn on; vmaf_v0.6.1 has one");
    r->model->transform.enabled = transform || is_true(member(given, "enabled"));
    if (r->model->transform.enabled && !read_transform(given, &r->model->transform))
        return refuse(r, VP_ERR_INPUT, "has a malformed score_transform");

    const char *text = json_string_value(member(dict, "model"));
    const char *wrong = text ? model_read_svm(r->model, text) : "is missing";
    return wrong ? refuse(r, VP_ERR_INPUT, "is malformed: its libsvm text %s", wrong) : VP_OK;
}

static vp_status read_file(const reader *r, char *text, bool transform) {
    FILE *file = fopen(r->path, "rbe");
    size_t length = file ? fread(text, 1, MAX_MODEL_BYTES + 1, file) : 0;
    int error = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (error)
        return refuse(r, VP_ERR_IO, "cannot be read: %s", strerror(error));
    if (length > MAX_MODEL_BYTES)
        return refuse(r, VP_ERR_INPUT, "is larger than %d MiB", MAX_MODEL_BYTES >> 20);

    size_t mark = length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem;
    json_t *root = json_loadb(text + mark, length - mark, JSON_REJECT_DUPLICATES, &problem);
    if (!root && memmem(text, length, "<html", 5))
        return refuse(r, VP_ERR_INPUT, "is a web page; download the raw file instead");
    if (!root)
        return refuse(r, VP_ERR_INPUT, "is not JSON in UTF-8 (line %d: %s)", problem.line,
                      problem.text);
    vp_status status = read_model(r, root, transform);
    json_decref(root);
    return status;
}

// Looks where packages of libvmaf put their models.
static bool find_installed(const char *name, char path[PATH_MAX]) {
    static const char *const folders[] = {"model", "vmaf/model", "libvmaf/model", "vmaf"};
    const char *roots = getenv("XDG_DATA_DIRS");
    if (!roots || !*roots)
        roots = "/usr/local/share:/usr/share";
    const char *suffix = strstr(name, ".json") ? "" : ".json";
    for (; *roots; roots += strspn(roots, ":")) {
        int length = (int)strcspn(roots, ":");
        for (size_t i = 0; *roots == '/' && i < sizeof folders / sizeof *folders; i++) {
            snprintf(path, PATH_MAX, "%.*s/%s/%s%s", length, roots, folders[i], name, suffix);
            if (access(path, F_OK) == 0)
                return true;
        }
        roots += length;
    }
    return false;
}

vp_status model_load(const char *name, bool transform, model *out, vp_error *err) {
    *out = (model){0};
    reader r = {name, err, out};
    char installed[PATH_MAX];
    if (!strchr(name, '/') && access(name, F_OK) != 0) {
        if (!find_installed(name, installed))
            return refuse(
                &r, VP_ERR_IO,
                "is neither a file nor installed in /usr/local/share/model or "
                "/usr/share/model; get it from github.com/Netflix/vmaf/tree/master/model");
        r.path = installed;
    }
    snprintf(out->path, sizeof out->path, "%s", r.path);
    char *text = malloc(MAX_MODEL_BYTES + 1);
    vp_status status = text ? read_file(&r, text, transform)
                            : refuse(&r, VP_ERR_MEMORY, "cannot be read: out of memory");
    free(text);
    if (status != VP_OK)
        model_free(out);
    return status;
}
