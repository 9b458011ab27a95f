#include "geometry.h"

#include <math.h>
#include <stdatomic.h>

// SplitMix64's finaliser.
static uint64_t scramble(uint64_t state, uint64_t more) {
    uint64_t x = state + more + 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

static double uniform(uint64_t *state, double low, double high) {
    *state = scramble(*state, 0);
    return low + (high - low) * (double)(*state >> 11) * 0x1p-53;
}

// With a seed, random choices depend on what an item is, never on when or where it is processed.
// Without one they are new each time, but for items that belong together.
static uint64_t identify(const settings *s, const vp_args *args, int32_t row, const vp_item *item) {
    uint64_t state = scramble(scramble(0, s->seed), (uint64_t)args->epoch);
    for (const char *c = vp_string_or(vp->prop(item, "path"), ""); *c; c++)
        state = scramble(state, (uint8_t)*c);
    const char *const names[] = {"seed", "clip", "index"};
    for (int32_t i = 0; i < (s->is_seeded ? 3 : 2); i++) {
        const vp_value *number = vp->prop(item, names[i]);
        if (number && number->type == VP_INT)
            return scramble(state, (uint64_t)number->i);
    }
    static atomic_ullong draws;
    return scramble(state, s->is_seeded ? (uint64_t)(args->position + row) : draws++);
}

bool make_choices(const settings *s, const vp_args *args, int32_t row, const vp_item *item,
                  int64_t frames, choices *out, problem *why) {
    *out = (choices){.boxes = s->box};
    if (is_random(s))
        out->random = identify(s, args, row, item);
    if (s->box_property)
        out->boxes = vp->prop(item, s->box_property);
    const vp_value *boxes = out->boxes;
    if (!boxes && s->box_property)
        return refuse(why, "the item has no property '%s' to take its box from", s->box_property);
    if (!boxes)
        return true;
    bool are_numbers = boxes->type == (VP_INT | VP_LIST) || boxes->type == (VP_FLOAT | VP_LIST);
    if (!are_numbers || (boxes->count != 4 && boxes->count != 4 * frames))
        return refuse(why,
                      "'%s' must be the four numbers left,top,right,bottom, or four for each "
                      "frame of a batch",
                      boxes->name);
    return true;
}

static bool read_box(const vp_value *boxes, int64_t frame, placement *p, problem *why) {
    double edges[4];
    for (int64_t i = 0; i < 4; i++) {
        int64_t at = boxes->count == 4 ? i : 4 * frame + i;
        edges[i] = boxes->type == (VP_INT | VP_LIST) ? (double)((const int64_t *)boxes->list)[at]
                                                     : rint(((const double *)boxes->list)[at]);
    }
    if (!(edges[0] >= 0 && edges[1] >= 0 && edges[2] <= p->x.box_length &&
          edges[3] <= p->y.box_length && edges[0] < edges[2] && edges[1] < edges[3]))
        return refuse(why,
                      "the box %g,%g,%g,%g is empty or outside the picture, which is %d wide "
                      "and %d high: give left,top,right,bottom",
                      edges[0], edges[1], edges[2], edges[3], p->x.box_length, p->y.box_length);
    p->x = (span){.box_start = (int32_t)edges[0], .box_length = (int32_t)(edges[2] - edges[0])};
    p->y = (span){.box_start = (int32_t)edges[1], .box_length = (int32_t)(edges[3] - edges[1])};
    return true;
}

// Narrows the box to `length`, at a place from 0 up to but excluding 1.
static void narrow(span *s, double length, double where) {
    int32_t kept = (int32_t)fmin(fmax(rint(length), 1), s->box_length);
    s->box_start += (int32_t)(where * (s->box_length - kept + 1));
    s->box_length = kept;
}

// The distribution of torchvision's RandomResizedCrop, of the picture as it is displayed.
static void choose_random_box(const settings *s, double aspect, uint64_t *state, placement *p) {
    double width = p->x.box_length * aspect;
    double height = p->y.box_length;
    for (int32_t attempt = 0; attempt < 10; attempt++) {
        double area = width * height * uniform(state, s->random_area[0], s->random_area[1]);
        double ratio = exp(uniform(state, log(s->random_ratio[0]), log(s->random_ratio[1])));
        double w = sqrt(area * ratio);
        double h = sqrt(area / ratio);
        if (rint(w) <= width && rint(h) <= height) {
            narrow(&p->x, w / aspect, uniform(state, 0, 1));
            narrow(&p->y, h, uniform(state, 0, 1));
            return;
        }
    }
    narrow(&p->x, height * s->random_ratio[1] / aspect, 0.5);
    narrow(&p->y, width / s->random_ratio[0], 0.5);
}

// Sets `size` to the width and height after resizing, given those on display.
static void find_resized(const settings *s, double size[2]) {
    double width = size[0];
    double height = size[1];
    double wanted[2] = {s->size.width, s->size.height};
    if (!s->size.width)
        return;
    if (s->fit == FIT_LETTERBOX) {
        double scale = fmin(wanted[0] / width, wanted[1] / height);
        size[0] = fmax(rint(width * scale), 1);
        size[1] = fmax(rint(height * scale), 1);
    } else if (s->fit == FIT_CROP || (s->fit == FIT_NONE && s->size_is_one_number)) {
        // The longer side is rounded down, as in Transformers and torchvision.
        size[0] = fmax(wanted[0], floor(wanted[1] * width / height));
        size[1] = fmax(wanted[1], floor(wanted[0] * height / width));
    } else {
        size[0] = wanted[0];
        size[1] = wanted[1];
    }
}

static void frame_span(const settings *s, double resized, int32_t total, span *out) {
    out->resized = (int32_t)resized;
    out->total = total;
    out->shown = smaller(out->resized, total);
    out->pad = (total - out->shown) / 2;
    double margin = (out->resized - out->shown) / 2.0;
    out->skip = (int32_t)(s->crop_rounds_to_even ? rint(margin) : margin);
}

bool place(const settings *s, const form *from, const choices *c, int64_t frame, placement *out,
           problem *why) {
    *out = (placement){.x.box_length = from->width, .y.box_length = from->height};
    if (c->boxes && !read_box(c->boxes, frame, out, why))
        return false;
    double aspect = 1;
    if (makes_pixels_square(s) && from->aspect_num > 0 && from->aspect_den > 0)
        aspect = (double)from->aspect_num / from->aspect_den;
    uint64_t state = c->random;
    out->x.flip = uniform(&state, 0, 1) < s->flip;
    if (s->random_crop)
        choose_random_box(s, aspect, &state, out);

    double size[2] = {fmax(rint(out->x.box_length * aspect), 1), out->y.box_length};
    find_resized(s, size);
    extent total = s->crop.width ? s->crop : s->size;
    bool is_framed = s->crop.width || s->fit != FIT_NONE;
    if (fmax(size[0], size[1]) > (is_framed ? 1 << 30 : VP_MAX_PICTURE_SIDE))
        return refuse(why,
                      "the result would be %.0f wide and %.0f high, past the limit of %d: "
                      "give size=H,W",
                      size[0], size[1], VP_MAX_PICTURE_SIDE);
    if (!is_framed)
        total = (extent){(int32_t)size[0], (int32_t)size[1]};
    if (s->crop.width > size[0] || s->crop.height > size[1])
        return refuse(why,
                      "a crop %d high and %d wide is outside the picture, which is %.0f high "
                      "and %.0f wide%s",
                      total.height, total.width, size[1], size[0],
                      s->size.width ? " once resized: raise size or lower crop" : "");
    frame_span(s, size[0], total.width, &out->x);
    frame_span(s, size[1], total.height, &out->y);
    return true;
}
