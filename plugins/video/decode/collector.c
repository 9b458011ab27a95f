#include "decode/collector.h"

static job_packet *shown_at(const collector *c, int64_t place) {
    return &c->job->packets[c->job->shown[place]];
}

bool collector_wants(const collector *c, int64_t place) {
    return place >= c->queued && place < c->job->count && shown_at(c, place)->frame.repeats;
}

// Whether every picture before `place` has come out, if it had to.
static bool none_missing(collector *c, int64_t place) {
    while (c->expected < place && shown_at(c, c->expected)->optional)
        c->expected++;
    return c->expected == place;
}

static vp_status queue_sound_frames(collector *c, vp_error *err) {
    job *j = c->job;
    while (c->sound < j->count && (j->packets[c->sound].decoded || j->packets[c->sound].optional))
        c->sound++;
    for (; c->queued < c->expected && j->shown[c->queued] < c->sound; c->queued++) {
        frame *held = &shown_at(c, c->queued)->frame;
        frame ready = *held;
        held->picture = NULL;
        if (ready.picture)
            VP_TRY(queue_push(c->queue, j, ready, err));
    }
    return VP_OK;
}

vp_status collector_add(collector *c, int64_t place, bool clean, const vp_view *picture,
                        vp_error *err) {
    job_packet *p = place >= 0 && place < c->job->count ? shown_at(c, place) : NULL;
    if (p && p->optional)
        return VP_OK;
    if (!p || !clean || !none_missing(c, place)) {
        picture_release(picture);
        return DAMAGED;
    }
    c->expected++;
    p->decoded = true;
    p->frame.picture = picture;
    return queue_sound_frames(c, err);
}

vp_status collector_end(collector *c, vp_status status, vp_error *err) {
    job *j = c->job;
    if (status == VP_OK && !none_missing(c, j->count))
        status = DAMAGED;
    if (status == DAMAGED) {
        int first_lost = FFMIN(c->queued, j->count - 1);
        status = damaged_at(err, shown_at(c, first_lost)->frame.time);
    }
    for (int i = 0; i < j->count; i++) {
        picture_release(j->packets[i].frame.picture);
        j->packets[i].frame.picture = NULL;
        j->packets[i].decoded = false;
    }
    c->expected = c->sound = 0;
    return status;
}
