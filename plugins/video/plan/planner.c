#include "plan/planner.h"

#include "decode/picture.h"
#include "plan/walk.h"

// Goes through the rest of an open file.
static vp_status walk_through(walk *w, vp_error *err) {
    vp_status status = walk_planning(w, err);
    if (status == VP_MORE)
        status = walk_decoding(w, err);
    if (status == DAMAGED)
        return damaged_at(err, w->timeline.frames ? timeline_end(&w->timeline) : 0);
    if (status < 0 && status == w->reason)
        *err = w->error;
    if (status != VP_END)
        return status;
    return w->timeline.frames ? VP_OK : set_error(err, VP_ERR_INPUT, "has no frames");
}

static sampler measuring(double start, double end) {
    return (sampler){.rule = {MEASURE, start, end, .limit = INT64_MAX}};
}

static vp_status measure(const planner *settings, source *s, video_file *file, span *frames,
                         vp_error *err) {
    walk w = {.file = file, .sampler = measuring(settings->rule.start, settings->rule.end)};
    vp_status status = walk_open(&w, s, settings->stream, err);
    if (status == VP_OK)
        status = walk_through(&w, err);
    *frames = w.sampler.seen;
    walk_close(&w);
    return status;
}

static vp_status no_such_frame(vp_error *err, int64_t frames, int64_t index) {
    return set_error(err, VP_ERR_INPUT, "has %" PRId64 " frames, so none has the index %" PRId64,
                     frames, index);
}

// Turns a rule that depends on the file's length into a list of indices, for the caller to free.
static vp_status resolve(sampling *rule, video_file *file, span frames, int64_t **indices,
                         vp_error *err) {
    if (rule->mode == INDICES && rule->indices[0] < -frames.count)
        return no_such_frame(err, frames.count, rule->indices[0]);
    int64_t total = sampling_total(rule, frames);
    if (total > MAX_PICKS)
        return set_error(err, VP_ERR_INPUT, "would give more than %d frames; set count or end",
                         MAX_PICKS);
    size_t bytes = (total + 1) * sizeof **indices;
    if (!(*indices = malloc(bytes)) || (rule->clip && !(file->order = malloc(bytes))))
        return out_of_memory(err);
    sampling_resolve(rule, frames, *indices);
    if (rule->clip) {
        total = FFMIN(total, rule->limit);
        memcpy(file->order, *indices, total * sizeof **indices);
    }
    qsort(*indices, total, sizeof **indices, compare_int64);
    *rule = (sampling){INDICES, .limit = rule->limit, .indices = *indices, .length = total};
    return VP_OK;
}

static vp_status check_all_found(const walk *w, vp_error *err) {
    const sampler *s = &w->sampler;
    if (!s->done && s->rule.mode == INDICES)
        return no_such_frame(err, w->timeline.frames, s->rule.indices[s->next]);
    if (!s->done && s->rule.mode == TIMES)
        return set_error(err, VP_ERR_INPUT, "ends at %.3f s, so it has no frame at %g s",
                         timeline_end(&w->timeline), s->rule.times[s->next]);
    return VP_OK;
}

static vp_status sample(const planner *settings, source *s, video_file *file, sampling rule,
                        vp_error *err) {
    if ((rule.mode == INDICES || rule.mode == TIMES) && rule.length == 0)
        return VP_OK;
    walk w = {.planner = settings, .file = file, .sampler = {.rule = rule}};
    vp_status status = walk_open(&w, s, settings->stream, err);
    if (status == VP_OK)
        status = walk_through(&w, err);
    if (status == VP_OK)
        status = check_all_found(&w, err);
    walk_close(&w);
    return status;
}

vp_status plan_file(const planner *settings, video_file *file, vp_error *err) {
    sampling rule = settings->rule;
    int64_t *indices = NULL;
    source s;
    vp_status status = source_open(&s, file, sampling_needs_span(&rule), err);
    if (status == VP_OK && sampling_needs_span(&rule)) {
        span frames;
        status = measure(settings, &s, file, &frames, err);
        if (status == VP_OK)
            status = resolve(&rule, file, frames, &indices, err);
    }
    if (status == VP_OK)
        status = sample(settings, &s, file, rule, err);
    source_close(&s);
    free(indices);
    return status;
}

// The frames of a Y4M file are all of one size, so a whole file need not be read to count them.
static bool place_by_size(walk *w) {
    const demux *d = &w->demux;
    int64_t each = w->ahead.packet->size + (int64_t)strlen("FRAME\n");
    int64_t rest = d->source->size - d->last_end;
    if (d->container != Y4M || d->source->size < 0 || rest % each != 0)
        return false;
    for (int64_t i = 0; i < d->packets + rest / each; i++)
        timeline_place(&w->timeline, i, 1);
    return true;
}

static vp_status survey_source(walk *w, source *s, int stream, survey *out, vp_error *err) {
    VP_TRY(walk_open(w, s, stream, err));
    const demux *d = &w->demux;
    vp_status status =
        picture_of_keyframe(&d->track, w->ahead.packet, &out->picture, &out->turn, err);
    VP_TRY(status == DAMAGED ? damaged_at(err, 0) : status);
    if (!place_by_size(w))
        VP_TRY(walk_through(w, err));
    out->picture = picture_upright(out->picture, out->turn);
    out->frames = w->timeline.frames;
    out->duration = timeline_end(&w->timeline);
    out->stream = d->stream->index;
    out->codec = avcodec_get_name(d->track.codec->codec_id);
    out->container = d->format->iformat->name;
    return VP_OK;
}

vp_status survey_file(video_file *file, int stream, survey *out, vp_error *err) {
    source s;
    walk w = {.file = file, .sampler = measuring(0, INFINITY)};
    vp_status status = source_open(&s, file, false, err);
    if (status == VP_OK)
        status = survey_source(&w, &s, stream, out, err);
    walk_close(&w);
    source_close(&s);
    return status;
}
