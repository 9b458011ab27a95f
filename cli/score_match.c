// Finds the frame of the reference that each frame of a rendition was made from. Times cannot say:
// FFmpeg's fps filter keeps later frames, its -r earlier ones, and rounded times change both picks.
#include "score_ladder.h"

#include <math.h>
#include <stdlib.h>

#define REACH_FRAMES 3 // of the slower video, either way; -r lags by up to 2.1
#define MAX_WINDOW 1024
#define ROUNDING_ERROR 0.25 // of a thumbnail, in squared levels

// What pairing gives for each frame of the rendition.
typedef struct pairing {
    bool by_time;
    int64_t frames;
    int64_t *indices; // of the reference
    double *errors;   // of all pairs up to this one
} pairing;

// The thumbnails of the reference that a frame may have been made from.
typedef struct window {
    score_rows rows;
    vp_item *ahead; // the next to enter, or NULL at the end
    int64_t first, end;
    vp_item *ring[MAX_WINDOW];
} window;

static double total_error(const pairing *p) { return p->frames ? p->errors[p->frames - 1] : 0; }

static void free_pairing(pairing *p) {
    free(p->indices);
    free(p->errors);
}

static vp_item *held(const window *w, int64_t i) { return w->ring[i % MAX_WINDOW]; }

static double position(const pairing *p, const vp_item *item) {
    return p->by_time ? vp_item_prop(item, "time")->f : (double)vp_item_prop(item, "index")->i;
}

static double squared_error(const vp_item *a, const vp_item *b) {
    const vp_view *x = vp_item_view(a);
    const vp_view *y = vp_item_view(b);
    int64_t sum = 0;
    for (int32_t row = 0; row < THUMBNAIL_HEIGHT; row++) {
        const uint8_t *p = vp_plane_row(x, 0, row);
        const uint8_t *q = vp_plane_row(y, 0, row);
        int32_t of_row = 0;
        for (int32_t i = 0; i < THUMBNAIL_WIDTH; i++)
            of_row += (p[i] - q[i]) * (p[i] - q[i]);
        sum += of_row;
    }
    return (double)sum / (THUMBNAIL_WIDTH * THUMBNAIL_HEIGHT);
}

static void drop_before(window *w, int64_t first) {
    while (w->first < first)
        vp_item_release(held(w, w->first++));
}

// Leaves the frames that are on display between two positions, and never none.
static vp_status slide(window *w, const pairing *p, double from, double to) {
    while (true) {
        while (w->first + 1 < w->end && position(p, held(w, w->first + 1)) <= from)
            drop_before(w, w->first + 1);
        bool is_due = w->ahead && (w->end == 0 || position(p, w->ahead) <= to);
        if (!is_due || w->end - w->first == MAX_WINDOW)
            return VP_OK;
        vp_item_retain(w->ring[w->end++ % MAX_WINDOW] = w->ahead);
        VP_TRY(score_next_row(&w->rows, &w->ahead));
    }
}

// Pairs a frame with the closest in the window. The next cannot be made from an earlier one.
static void add_pair(window *w, pairing *p, const vp_item *frame) {
    double least = INFINITY;
    int64_t best = w->first;
    for (int64_t i = w->first; i < w->end; i++) {
        double error = squared_error(held(w, i), frame);
        // Of equal frames, as in a still, the one that was on display.
        if (error < least || (error == least && position(p, held(w, i)) <= position(p, frame))) {
            least = error;
            best = i;
        }
    }
    drop_before(w, best);
    p->indices[p->frames] = vp_item_prop(held(w, best), "index")->i;
    p->errors[p->frames] = least + total_error(p);
    p->frames++;
}

// Pairs the frames that the reference lasts for, but stops once the total error is over `enough`.
static vp_status pair_rows(const ladder *l, const video *v, window *w, score_rows *own,
                           double enough, pairing *p) {
    const video *reference = l->videos;
    double reach = 0;
    double end = (double)reference->frames;
    if (p->by_time) {
        reach = REACH_FRAMES / fmin(v->rate, reference->rate);
        reach = fmin(reach, MAX_WINDOW / reference->rate / 2);
        end = end / reference->rate - 0.5 / v->rate;
    }
    VP_TRY(score_next_row(&w->rows, &w->ahead));
    while (p->frames < v->frames && total_error(p) <= enough) {
        vp_item *frame;
        VP_TRY(score_next_row(own, &frame));
        if (!frame || (p->frames > 0 && position(p, frame) >= end))
            break;
        VP_TRY(slide(w, p, position(p, frame) - reach, position(p, frame) + reach));
        add_pair(w, p, frame);
    }
    return VP_OK;
}

static vp_status pair(const ladder *l, const video *v, double enough, pairing *p) {
    p->indices = calloc(v->frames, sizeof *p->indices);
    p->errors = calloc(v->frames, sizeof *p->errors);
    if (!p->indices || !p->errors)
        return score_no_memory(l->err);
    window w = {0};
    score_rows own = {0};
    vp_status status = score_open_thumbnails(l, l->videos, &w.rows);
    if (status == VP_OK)
        status = score_open_thumbnails(l, v, &own);
    if (status == VP_OK)
        status = pair_rows(l, v, &w, &own, enough, p);
    drop_before(&w, w.end);
    score_close_rows(&own);
    score_close_rows(&w.rows);
    return status;
}

// In a fade, a wrong range tag would make other frames look closer. So if the samples fit better as
// they are, this pairs them so, and sets the ignore_tags of `v`.
static vp_status pair_by_best_colours(const ladder *l, video *v, pairing *p) {
    VP_TRY(pair(l, v, INFINITY, p));
    if (!score_tags_differ(l, v))
        return VP_OK;
    pairing as_they_are = {.by_time = p->by_time};
    v->ignore_tags = true;
    vp_status status = pair(l, v, total_error(p), &as_they_are);
    v->ignore_tags = total_error(&as_they_are) < total_error(p);
    free_pairing(v->ignore_tags ? p : &as_they_are);
    if (v->ignore_tags)
        *p = as_they_are;
    return status;
}

// Refuses the pairing that was asked for if the other halves its error.
static vp_status check_choice(const ladder *l, const video *v, const pairing *asked,
                              pairing *other) {
    VP_TRY(pair(l, v, total_error(asked) / 2, other));
    int64_t last = (other->frames < asked->frames ? other->frames : asked->frames) - 1;
    double rounding = ROUNDING_ERROR * (double)(last + 1);
    if (asked->errors[last] <= 2 * other->errors[last] + rounding)
        return VP_OK;
    return vp_error_set(l->err, VP_ERR_INPUT,
                        "the frames of '%.400s' match those of '%.400s' %s; give %s", v->path,
                        l->videos->path,
                        other->by_time ? "by time, not in order, so some were dropped or repeated"
                                       : "in order, not by time, so they were only retimed",
                        score_spell_align(l->request, other->by_time));
}

vp_status score_match(ladder *l, const video *v) {
    bool in_doubt = !l->request->force && (l->by_time || !score_same_rate(v, l->videos));
    if (!l->by_time && !in_doubt)
        return VP_OK;
    pairing asked = {.by_time = l->by_time};
    pairing other = {.by_time = !l->by_time};
    video tried = *v;
    vp_status status = pair_by_best_colours(l, &tried, &asked);
    if (status == VP_OK && in_doubt)
        status = check_choice(l, &tried, &asked, &other);
    if (l->by_time) {
        l->frames = asked.frames;
        l->indices = asked.indices;
        asked.indices = NULL;
    }
    free_pairing(&asked);
    free_pairing(&other);
    return status;
}
