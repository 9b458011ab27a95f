// Notices a rendition whose frames are paired with the wrong ones, from their times and from what
// they show. Its scores would look like those of a poor encode.
#include "score_ladder.h"

#include <inttypes.h>
#include <math.h>

// One row in a period is kept, and crossed with those 1, 2, 4, 8 and 16 rows later.
#define PERIOD 32
#define FIRST_ANCHOR 2      // an encode that starts late often repeats its first frame
#define CLEARLY_CLOSER_DB 3 // very poor encodes that are in step reach 2

static double number(const vp_item *item, const char *name) { return vp_item_prop(item, name)->f; }
static int64_t index_of(const vp_item *item) { return vp_item_prop(item, "index")->i; }

// Lengths and mean rates can agree although an encoder dropped some frames and repeated others.
static vp_status check_time(const ladder *l, vp_item *const *row, int32_t i) {
    const video *v = &l->videos[i];
    double wanted = number(row[0], "time");
    double own = number(row[i], "time");
    double drift = wanted * fabs(l->videos->rate / v->rate - 1);
    if (l->request->align || fabs(own - wanted) <= 0.5 / v->rate + drift)
        return VP_OK;
    return vp_error_set(l->err, VP_ERR_INPUT,
                        "frame %" PRId64 " is at %.3f s in '%.350s' but at %.3f s in '%.350s'; if "
                        "frames were dropped or repeated, give %s, and if only retimed, %s",
                        index_of(row[0]), wanted, l->videos->path, own, v->path,
                        score_spell_align(l->request, true), score_spell_align(l->request, false));
}

// Fails if rendition `i` in `row` has a PSNR above `most` against the reference in `other`.
static vp_status check_pair(const ladder *l, step_check *c, vp_item *const *row,
                            vp_item *const *other, int32_t i, double most) {
    vp_item *pair[] = {other[0], row[i]};
    const vp_value as_they_are = vp_bool("ignore_tags", true);
    if (!c->psnr)
        VP_TRY(vp_op_create(l->runtime, "quality.psnr", (const vp_value *[]){&as_they_are}, 1,
                            vp_item_view(row[i])->device, &c->psnr, l->err));
    vp_item *scored = NULL;
    VP_TRY(vp_op_call(c->psnr, 1, pair, &scored, VP_NO_STREAM, l->err));
    double psnr = number(scored, "psnr_y");
    vp_item_release(scored);
    if (psnr <= most)
        return VP_OK;
    return vp_error_set(l->err, VP_ERR_INPUT,
                        "'%.350s' is out of step: its frame %" PRId64 " is paired with frame "
                        "%" PRId64 " of '%.350s' but much closer to frame %" PRId64 "; cut or "
                        "retime one to match, or to score them as they are, give %s",
                        l->videos[i].path, index_of(row[i]), index_of(row[0]), l->videos->path,
                        index_of(other[0]), score_spell(l->request, "--force", "force=True"));
}

// A crossed pair has to beat both straight ones, which a frozen or a damaged frame does not.
static vp_status check_content(const ladder *l, step_check *c, vp_item *const *row, int32_t i) {
    const vp_view *then = vp_item_view(c->anchor[0]);
    const vp_view *now = vp_item_view(row[0]);
    if (then->width != now->width || then->height != now->height || then->format != now->format)
        return VP_OK;
    double straight = fmax(number(c->anchor[i], "psnr_y"), number(row[i], "psnr_y"));
    double most = straight + CLEARLY_CLOSER_DB;
    VP_TRY(check_pair(l, c, row, c->anchor, i, most));
    return check_pair(l, c, c->anchor, row, i, most);
}

vp_status score_check_step(const ladder *l, step_check *c, vp_item *const *row, int64_t place) {
    int32_t count = l->count;
    for (int32_t i = 1; i < count; i++)
        VP_TRY(check_time(l, row, i));
    if (l->request->force || place < FIRST_ANCHOR)
        return VP_OK;
    int64_t distance = (place - FIRST_ANCHOR) % PERIOD;
    for (int32_t i = 0; distance == 0 && i < count; i++) {
        vp_item_release(c->anchor[i]);
        vp_item_retain(c->anchor[i] = row[i]);
    }
    bool is_power_of_two = __builtin_popcountll(distance) == 1;
    for (int32_t i = 1; is_power_of_two && i < count; i++)
        VP_TRY(check_content(l, c, row, i));
    return VP_OK;
}

void score_end_step_check(step_check *c) {
    for (int32_t i = 0; i <= MAX_RENDITIONS; i++)
        vp_item_release(c->anchor[i]);
    vp_op_destroy(c->psnr);
}
