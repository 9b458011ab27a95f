// A VMAF model, as libvmaf's JSON files hold it: a support vector regression over features.
#ifndef QUALITY_MODEL_H
#define QUALITY_MODEL_H

#include "method/task.h"

#include <limits.h>
#include <vp_abi/base.h>

#define MAX_MODELS 8
#define MAX_FEATURES 32
#define MAX_KNOTS 32
#define MAX_MODEL_BYTES (16 << 20)
#define DEFAULT_GAIN_LIMIT 100.0F

#define ALL_SCALES (-1) // adm2; and motion2, the lesser of the motion before and after a frame

typedef struct feature {
    metric_id metric;
    int32_t scale;
    float limit;
} feature;

typedef struct known_feature {
    const char *name;
    metric_id metric;
    int32_t scale;
} known_feature;

// Ends with a NULL name.
extern const known_feature known_features[];

typedef struct score_transform {
    bool enabled;
    bool only_raises, only_lowers;
    double polynomial[3];
    int32_t knot_count;
    double knots[MAX_KNOTS][2];
} score_transform;

typedef struct model {
    char path[PATH_MAX]; // where it was found
    int32_t count;       // of features
    feature features[MAX_FEATURES];
    double slopes[1 + MAX_FEATURES]; // the score's, then each feature's
    double intercepts[1 + MAX_FEATURES];
    double gamma, rho;
    int64_t vector_count;
    double *vectors; // each is a weight and `count` coordinates
    score_transform transform;
    double lowest, highest;
} model;

// `name` is a file, or the name of an installed model. `transform` turns that step on.
// Only a model that cannot be found or read gives VP_ERR_IO.
vp_status model_load(const char *name, bool transform, model *out, vp_error *err);

void model_free(model *m);

double model_predict(const model *m, const double *features);

// Sets gamma, rho and the vectors from libsvm's text. Returns NULL, or what is wrong with it.
const char *model_read_svm(model *m, const char *text);

#endif
