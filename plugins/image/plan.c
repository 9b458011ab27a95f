#include "plan.h"

#include "colour.h"

#include <math.h>
#include <stdlib.h>

// How far back a recipe is looked for among those of the call, which keeps planning linear.
#define RECIPES_SEARCHED 32

// One direction of a plane: how many pixels a sample covers, and where among them its centre is.
typedef struct grid {
    int32_t cover;
    double centre;
} grid;

// For each VP_SITING_*, where chroma lies across and down: from 0 on the first of the pixels that
// it covers to 1 on the last.
static const double sitings[][2] = {
    [0] = {0, 0.5},
    [VP_SITING_LEFT] = {0, 0.5},
    [VP_SITING_CENTER] = {0.5, 0.5},
    [VP_SITING_RIGHT] = {1, 0.5},
    [VP_SITING_TOP_LEFT] = {0, 0},
    [VP_SITING_TOP] = {0.5, 0},
    [VP_SITING_TOP_RIGHT] = {1, 0},
    [VP_SITING_BOTTOM_LEFT] = {0, 1},
    [VP_SITING_BOTTOM] = {0.5, 1},
    [VP_SITING_BOTTOM_RIGHT] = {1, 1},
};

static grid grid_across(const form *f, int32_t plane) {
    int32_t cover = plane ? 1 << vp_format_shift_x(f->format) : 1;
    return (grid){cover, 0.5 + (cover - 1) * sitings[f->siting][0]};
}

static grid grid_down(const form *f, int32_t plane) {
    int32_t cover = plane ? 1 << vp_format_shift_y(f->format) : 1;
    return (grid){cover, 0.5 + (cover - 1) * sitings[f->siting][1]};
}

static axis make_axis(const settings *s, const span *along, grid from, grid to) {
    double scale = (double)along->box_length / along->resized;
    // Pixels of the result that come before output 0, beside those that `skip` counts.
    double lead = along->skip % to.cover + to.centre - to.cover / 2.0;
    axis a = {.start = (along->box_start + lead * scale - from.centre) / from.cover + 0.5,
              .step = scale * to.cover / from.cover,
              .skip = along->skip / to.cover,
              .count = divide_up(along->shown, to.cover),
              .low = along->box_start / from.cover,
              .high = divide_up(along->box_start + along->box_length, from.cover),
              .filter = s->filter,
              .antialias = s->antialias,
              .flip = along->flip};
    if (a.step == 1 && a.start == floor(a.start)) {
        a.filter = FILTER_NEAREST;
    } else if (a.filter == FILTER_NEAREST && from.cover > to.cover) {
        // The nearest pixel's colour lies between chroma samples.
        a.filter = FILTER_BICUBIC;
        a.antialias = false;
    }
    return a;
}

// How far a format's levels are shifted in their samples.
static int32_t padding_bits(uint32_t format) {
    return format & VP_FORMAT_HIGH_BITS ? 16 - vp_format_depth(format) : 0;
}

// Added to a level before it is rounded down. The excess, a few of a float's last bits, sends exact
// halves up on every device.
static double rounding(uint32_t format) { return 0.5 + 7e-7 * (1 << vp_format_depth(format)); }

// From what resampling gives to the source's levels.
static affine inputs_to_levels(uint32_t format) {
    double level = 1 << (16 - vp_format_depth(format));
    affine out = {0};
    for (int32_t i = 0; i < MAX_CHANNELS; i++) {
        out.m[i][i] = 1 / (level * (1 << WEIGHT_BITS));
        out.m[i][MAX_CHANNELS] = MIDDLE / level;
    }
    return out;
}

static bool uses_column(const affine *a, int32_t first_row, int32_t rows, int32_t column) {
    // Far below one level's worth; a round trip through RGB leaves such remains.
    const double negligible = 1e-18;
    for (int32_t row = first_row; row < first_row + rows; row++)
        if (fabs(a->m[row][column]) > negligible)
            return true;
    return false;
}

// Makes inputs of the source's channels that some rows of `a` need, and copies those rows to `out`
// with a column for each input.
static void choose_inputs(const settings *s, const task *t, const affine *a, int32_t first_row,
                          int32_t rows, float out[][MAX_CHANNELS + 1], recipe *r, step *where) {
    int32_t channel = 0;
    for (int32_t plane = 0; plane < planes_of(&t->from); plane++) {
        int32_t channels = plane_channels(&t->from, plane);
        int32_t used = channels;
        while (used && !uses_column(a, first_row, rows, channel + used - 1))
            used--;
        for (int32_t i = 0; i < used; i++, r->inputs++)
            for (int32_t row = 0; row < rows; row++)
                out[row][r->inputs] = (float)a->m[first_row + row][channel + i];
        channel += channels;
        if (!used)
            continue;
        where->from_planes[r->plane_count] = plane;
        r->planes[r->plane_count++] =
            (source_plane){.x = make_axis(s, &t->placement.x, grid_across(&t->from, plane),
                                          grid_across(&t->to, where->to_plane)),
                           .y = make_axis(s, &t->placement.y, grid_down(&t->from, plane),
                                          grid_down(&t->to, where->to_plane)),
                           .pitch = t->from.pitches[plane],
                           .channels = channels,
                           .used = used};
    }
    for (int32_t row = 0; row < rows; row++)
        out[row][MAX_CHANNELS] = (float)a->m[first_row + row][MAX_CHANNELS];
}

// Starts a step that writes `outputs` channels, from `plane` on, to a part of the result.
static recipe *add_step(planner *p, const settings *s, const form *to, int32_t plane,
                        int32_t outputs, extent corner, extent size) {
    int32_t interleaved = plane_channels(to, plane);
    int64_t pixel_bytes = interleaved * vp_dtype_bytes(to->dtype);
    p->steps[p->step_count] =
        (step){.to_plane = plane,
               .to_offset = corner.height * to->pitches[plane] + corner.width * pixel_bytes};
    recipe *r = &p->recipes[p->step_count++];
    *r = (recipe){.width = divide_up(size.width, grid_across(to, plane).cover),
                  .height = divide_up(size.height, grid_down(to, plane).cover),
                  .top = (float)((1 << vp_format_depth(to->format)) - 1),
                  .drop = padding_bits(to->format),
                  .dtype = to->dtype,
                  .outputs = outputs,
                  .interleaved = interleaved > 1};
    for (int32_t i = 0; i < outputs / interleaved; i++)
        r->pitches[i] = to->pitches[plane + i];
    for (int32_t i = 0; i < smaller(outputs, 3); i++) {
        r->gain[i] = (float)(1 / (r->top * s->std[i]));
        r->bias[i] = (float)(-s->mean[i] / s->std[i]);
    }
    return r;
}

static void plan_channels(planner *p, const settings *s, const task *t, const affine *decode,
                          const affine *encode, int32_t first, int32_t count) {
    const placement *at = &t->placement;
    step *where = &p->steps[p->step_count];
    recipe *r = add_step(p, s, &t->to, first, count, (extent){at->x.pad, at->y.pad},
                         (extent){at->x.shown, at->y.shown});
    int32_t depth = vp_format_depth(t->from.format);
    r->wide = depth > 8;
    r->lift = 16 - depth - padding_bits(t->from.format);
    r->ceiling = ((1 << depth) - 1) << (16 - depth);
    r->effect = (int32_t)t->effect;
    if (r->effect == EFFECT_NONE) {
        affine whole = compose(encode, decode);
        choose_inputs(s, t, &whole, first, count, r->matrix, r, where);
        return;
    }
    primaries_to_bt709(&t->from, r->to_bt709);
    choose_inputs(s, t, decode, 0, MAX_CHANNELS, r->before_effect, r, where);
    for (int32_t row = 0; row < count; row++)
        for (int32_t column = 0; column <= MAX_CHANNELS; column++)
            r->matrix[row][column] = (float)encode->m[first + row][column];
}

static void plan_bar(planner *p, const settings *s, const form *to, extent corner, extent size) {
    if (!size.width || !size.height)
        return;
    recipe *r = add_step(p, s, to, 0, 3, corner, size);
    for (int32_t i = 0; i < 3; i++)
        r->matrix[i][MAX_CHANNELS] = (float)(s->fill[i] / 255 * r->top + rounding(to->format));
}

static void plan_task(planner *p, const settings *s, const task *t) {
    affine to_levels = inputs_to_levels(t->from.format);
    affine to_rgba = levels_to_rgba(&t->from);
    affine decode = compose(&to_rgba, &to_levels);
    affine encode = rgba_to_levels(&t->to);
    for (int32_t row = 0; row < MAX_CHANNELS; row++)
        encode.m[row][MAX_CHANNELS] += rounding(t->to.format);

    p->step_count = 0;
    if (model_of(t->to.format) == MODEL_YUV) {
        plan_channels(p, s, t, &decode, &encode, 0, 1);
        plan_channels(p, s, t, &decode, &encode, 1, 2);
    } else {
        plan_channels(p, s, t, &decode, &encode, 0, channels_of(t->to.format));
    }
    // A letterbox has bars above and below, or else left and right.
    const span *x = &t->placement.x;
    const span *y = &t->placement.y;
    extent end = {x->pad + x->shown, y->pad + y->shown};
    if (y->shown < y->total) {
        plan_bar(p, s, &t->to, (extent){0, 0}, (extent){x->total, y->pad});
        plan_bar(p, s, &t->to, (extent){0, end.height}, (extent){x->total, y->total - end.height});
    } else {
        plan_bar(p, s, &t->to, (extent){0, 0}, (extent){x->pad, y->total});
        plan_bar(p, s, &t->to, (extent){end.width, 0}, (extent){x->total - end.width, y->total});
    }
}

// Makes room in the work for one more task.
static bool make_room(work *w) {
    if (w->recipe_count + MAX_STEPS > w->recipe_room) {
        int64_t room = 2 * w->recipe_room + MAX_STEPS;
        recipe *recipes = realloc(w->recipes, (size_t)room * sizeof(recipe));
        if (!recipes)
            return false;
        w->recipes = recipes;
        w->recipe_room = room;
    }
    if (w->job_count + MAX_STEPS > w->job_room) {
        int64_t room = 2 * w->job_room + MAX_STEPS;
        job *jobs = realloc(w->jobs, (size_t)room * sizeof(job));
        if (!jobs)
            return false;
        w->jobs = jobs;
        w->job_room = room;
    }
    return true;
}

static int64_t share_recipe(work *w, const recipe *r) {
    for (int64_t i = w->recipe_count - 1; i >= 0 && i >= w->recipe_count - RECIPES_SEARCHED; i--)
        if (same_bytes(&w->recipes[i], r, sizeof *r))
            return i;
    w->recipes[w->recipe_count] = *r;
    return w->recipe_count++;
}

bool add_task(planner *p, const settings *s, const task *t, const image *from, const image *to,
              int64_t frame) {
    work *w = &p->work;
    if (!make_room(w))
        return false;
    bool is_new = !same_bytes(t, &p->last, sizeof *t);
    if (is_new) {
        plan_task(p, s, t);
        p->last = *t;
    }
    bool is_shared = !is_new && w->job_count > 0;
    for (int32_t i = 0; i < p->step_count; i++) {
        step *where = &p->steps[i];
        const recipe *r = &p->recipes[i];
        if (!is_shared)
            where->recipe = share_recipe(w, r);
        job *j = &w->jobs[w->job_count++];
        *j = (job){.recipe = where->recipe};
        for (int32_t k = 0; k < r->plane_count; k++)
            j->from[k] = from->planes[where->from_planes[k]] + frame * from->frame_bytes;
        for (int32_t k = 0; k < (r->interleaved ? 1 : r->outputs); k++)
            j->to[k] = to->planes[where->to_plane + k] + frame * to->frame_bytes + where->to_offset;
    }
    return true;
}

void clear_work(planner *p) {
    p->work.recipe_count = 0;
    p->work.job_count = 0;
}

void free_planner(planner *p) {
    free(p->work.recipes);
    free(p->work.jobs);
}
