// Every frame's scores, and their summaries.
#include "score.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

scores *score_create(const score_request *request) {
    int32_t count = request->path_count - 1;
    scores *s = calloc(1, sizeof *s + count * sizeof(rendition));
    if (!s)
        return NULL;
    s->count = count;
    for (int32_t i = 0; i < count; i++)
        s->renditions[i].path = request->paths[1 + i];
    return s;
}

void score_free(scores *s) {
    if (!s)
        return;
    for (rendition *r = s->renditions; r < s->renditions + s->count; r++) {
        for (int32_t i = 0; i < r->count; i++)
            free(r->columns[i].values);
        free(r->indices);
        free(r->times);
    }
    free(s);
}

const column *score_column(const rendition *r, const char *name) {
    for (int32_t i = 0; i < r->count; i++)
        if (strcmp(r->columns[i].name, name) == 0)
            return &r->columns[i];
    return NULL;
}

const column *score_headline(const rendition *r) {
    const column *vmaf = score_column(r, "vmaf");
    return vmaf ? vmaf : score_column(r, "psnr_y");
}

// The first frame says which scores there are.
static bool make_room(rendition *r, const vp_item *item, int64_t frames) {
    r->indices = calloc(frames, sizeof(double));
    r->times = calloc(frames, sizeof(double));
    const vp_value *v;
    for (int32_t i = 0; (v = vp_item_prop_at(item, i)) && r->count < MAX_COLUMNS; i++) {
        const char *name = v->name;
        bool is_feature = score_starts_with(name, "adm") || score_starts_with(name, "vif") ||
                          score_starts_with(name, "motion");
        if (!is_feature && !score_starts_with(name, "psnr") && !score_starts_with(name, "ssim") &&
            !score_starts_with(name, "vmaf"))
            continue;
        column *c = &r->columns[r->count++];
        snprintf(c->name, sizeof c->name, "%s", name);
        c->is_feature = is_feature;
        if (!(c->values = calloc(frames, sizeof(double))))
            return false;
    }
    return r->indices && r->times;
}

vp_status score_keep(rendition *r, const vp_item *reference, const vp_item *item, int64_t most,
                     vp_error *err) {
    if (r->frames == 0 && !make_room(r, item, most))
        return score_no_memory(err);
    r->indices[r->frames] = (double)vp_item_prop(reference, "index")->i;
    r->times[r->frames] = vp_item_prop(reference, "time")->f;
    for (column *c = r->columns; c < r->columns + r->count; c++) {
        const vp_value *value = vp_item_prop(item, c->name);
        if (!value)
            return vp_error_set(err, VP_ERR_INPUT,
                                "'%s' turns grey at %.3f s; score its parts apart", r->path,
                                r->times[r->frames]);
        c->values[r->frames] = value->f;
    }
    r->frames++;
    return VP_OK;
}

static int by_value_then_place(const void *a, const void *b) {
    const double *x = *(const double *const *)a;
    const double *y = *(const double *const *)b;
    return *x != *y ? (*x > *y) - (*x < *y) : (x > y) - (x < y);
}

// Between the two nearest ranks, as NumPy's is.
static double percentile(const double **sorted, int64_t count, double percent) {
    double rank = percent / 100 * (double)(count - 1);
    double below = *sorted[(int64_t)floor(rank)];
    return below + (*sorted[(int64_t)ceil(rank)] - below) * (rank - floor(rank));
}

static void pool(column *c, int64_t count, const double **sorted) {
    double sum = 0;
    double reciprocals = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += c->values[i];
        reciprocals += 1 / (c->values[i] + 1);
        sorted[i] = &c->values[i];
    }
    qsort(sorted, count, sizeof *sorted, by_value_then_place);
    c->pooled = (pooled){.mean = sum / (double)count,
                         .harmonic_mean = (double)count / reciprocals - 1,
                         .min = *sorted[0],
                         .max = *sorted[count - 1],
                         .percentile_1 = percentile(sorted, count, 1),
                         .percentile_5 = percentile(sorted, count, 5)};
    for (int i = 0; i < WORST_FRAMES; i++)
        c->pooled.worst[i] = i < count ? sorted[i] - c->values : -1;
}

vp_status score_pool(rendition *r, vp_error *err) {
    const double **sorted = calloc(r->frames, sizeof *sorted);
    if (!sorted)
        return score_no_memory(err);
    for (int32_t i = 0; i < r->count; i++)
        pool(&r->columns[i], r->frames, sorted);
    free(sorted);
    return VP_OK;
}

bool score_passes(const scores *s, double min_vmaf, vp_error *err) {
    const rendition *worst = NULL;
    double lowest = min_vmaf;
    int failed = 0;
    for (const rendition *r = s->renditions; r < s->renditions + s->count; r++) {
        double mean = score_headline(r)->pooled.mean;
        failed += mean < min_vmaf;
        if (mean < lowest) {
            worst = r;
            lowest = mean;
        }
    }
    if (!worst)
        return true;
    char others[64] = "";
    if (failed > 1)
        snprintf(others, sizeof others, "; %d of the %d renditions miss it", failed, s->count);
    vp_error_set(err, VP_ERR_INPUT, "'%.800s' has a mean VMAF of %.6f, below the minimum of %g%s",
                 worst->path, lowest, min_vmaf, others);
    return false;
}
