// Finds every frame's index and time from the packets' headers, so that only what the sample needs
// is decoded, in jobs that can run side by side.
//
// A job's frames are those shown from one keyframe up to the next. In an open group of pictures,
// the last of them are stored after that next keyframe. So a window holds
//     a keyframe, its leading pictures (left out), its other pictures,
//     the next keyframe, and that one's leading pictures
// and the second line starts the next window.
#include "plan/walk.h"

#include "decode/cpu.h"

// A longer group of pictures is not held in memory, but decoded as it is read.
enum { MAX_WINDOW_BYTES = 256 << 20, MAX_WINDOW_PACKETS = 20000 };

typedef struct plan {
    walk *walk;
    int next_key;  // its position in the window; the window's length if there is none
    coded **shown; // the window in display order
    int64_t *stamps;
    int top_layer;
    int threads;
    bool may_jump;
} plan;

static int by_display(const void *left, const void *right) {
    const coded *a = *(coded *const *)left;
    const coded *b = *(coded *const *)right;
    if (a->restarts != b->restarts)
        return FFDIFFSIGN(a->restarts, b->restarts);
    return FFDIFFSIGN(a->traits.order, b->traits.order);
}

static vp_status extend(walk *w, vp_error *err) {
    if (w->ahead.traits.irregular || w->count == MAX_WINDOW_PACKETS ||
        (w->bytes > MAX_WINDOW_BYTES && !w->ahead.traits.restart))
        return VP_MORE;
    return walk_extend(w, err);
}

// Takes in the keyframe that is ahead, and its leading pictures.
static vp_status take_keyframe(walk *w, vp_error *err) {
    int64_t order = w->ahead.traits.order;
    do
        VP_TRY(extend(w, err));
    while (w->ahead.packet && !w->ahead.traits.restart && w->ahead.traits.order < order);
    return VP_OK;
}

static void leave_out_leading(walk *w) {
    for (int i = 1; i < w->count; i++)
        w->window[i].left_out = true;
}

static vp_status fill_window(plan *p, vp_error *err) {
    walk *w = p->walk;
    while (w->ahead.packet && !w->ahead.traits.restart) {
        if (w->ahead.traits.order < w->window[0].traits.order)
            return VP_MORE; // the count of pictures has been reset
        VP_TRY(extend(w, err));
    }
    p->next_key = w->count;
    if (w->ahead.packet)
        VP_TRY(take_keyframe(w, err));
    return VP_OK;
}

// With decoding times alone, only the decoder knows which of the reordered frames a pause follows.
static bool has_unplaced_pause(const walk *w) {
    int64_t shortest = INT64_MAX;
    int64_t longest = 0;
    for (int i = 1; w->stamps_are_dts && w->demux.track.reorder && i < w->count; i++) {
        int64_t before = w->window[i - 1].packet->dts;
        int64_t dts = w->window[i].packet->dts;
        if (before != AV_NOPTS_VALUE && dts > before) {
            shortest = FFMIN(shortest, av_sat_sub64(dts, before));
            longest = FFMAX(longest, av_sat_sub64(dts, before));
        }
    }
    return longest / 2 >= shortest;
}

static vp_status sort_window(plan *p, vp_error *err) {
    walk *w = p->walk;
    if (av_reallocp_array(&p->shown, w->room, sizeof *p->shown) < 0 ||
        av_reallocp_array(&p->stamps, w->room, sizeof *p->stamps) < 0)
        return out_of_memory(err);
    for (int i = 0; i < w->count; i++)
        p->shown[i] = &w->window[i];
    qsort(p->shown, w->count, sizeof *p->shown, by_display);
    for (int i = 0; i < w->count; i++) {
        if (i && by_display(&p->shown[i - 1], &p->shown[i]) == 0)
            return VP_MORE;
        int ahead_by = (int)(p->shown[i] - w->window) - i;
        w->demux.track.reorder = av_clip(ahead_by, w->demux.track.reorder, 16);
        p->top_layer = FFMAX(p->top_layer, p->shown[i]->traits.layer);
    }
    return has_unplaced_pause(w) ? VP_MORE : VP_OK;
}

static bool is_frame(const coded *c) { return !c->left_out && !c->traits.invisible; }

// Containers that know nothing of reordering give the right timestamps to the wrong packets.
static void sort_stamps(plan *p, int count) {
    int found = 0;
    for (int i = 0; i < count; i++) {
        if (!is_frame(p->shown[i]))
            continue;
        if (p->shown[i]->stamp == AV_NOPTS_VALUE)
            return;
        p->stamps[found++] = p->shown[i]->stamp;
    }
    qsort(p->stamps, found, sizeof *p->stamps, compare_int64);
    found = 0;
    for (int i = 0; i < count; i++)
        if (is_frame(p->shown[i]))
            p->shown[i]->stamp = p->stamps[found++];
}

// Where reading stopped at damage, the pictures that are lost may belong before the last ones
// that were read, whose indices are therefore unknown.
static int uncertain_frames(const walk *w) {
    enum { USUAL_REORDER = 2, ENOUGH_TO_TELL = 32 };
    const AVCodecDescriptor *codec = avcodec_descriptor_get(w->demux.track.codec->codec_id);
    bool may_reorder = codec && codec->props & AV_CODEC_PROP_REORDER;
    bool too_soon = may_reorder && w->demux.packets < ENOUGH_TO_TELL;
    return FFMAX(w->demux.track.reorder, too_soon ? USUAL_REORDER : 0);
}

// Places and samples the first `own` pictures in display order; `known` have their true places.
static void sample_window(plan *p, int own, int known) {
    walk *w = p->walk;
    for (int i = 0; i < own && !w->sampler.done; i++) {
        coded *c = p->shown[i];
        c->frame.time = w->timeline.frames ? timeline_end(&w->timeline) : 0;
        if (!is_frame(c) || c->trimmed)
            continue;
        place at = walk_place(w, c->stamp, c->packet->duration, c->traits.key);
        int next = i + 1;
        while (next < known && (!is_frame(p->shown[next]) || p->shown[next]->trimmed))
            next++;
        if (next < known) {
            timeline later = w->timeline;
            at.until = timeline_place(&later, p->shown[next]->stamp, 0);
        }
        c->frame = (frame){NULL, at.index, at.time, sampler_take(&w->sampler, at)};
    }
}

static bool is_needed(const plan *p, const coded *c) {
    bool unreferenced = c->traits.disposable && c->traits.layer == p->top_layer;
    return c->frame.repeats || !(unreferenced || (c->left_out && c->traits.leading));
}

// Supposes that every group of pictures, and every file, is like this one. 0 for a pipe.
static double guess_jobs_in_run(const plan *p) {
    const walk *w = p->walk;
    bool only_one = w->sampler.done && !p->threads;
    double in_file = only_one ? 1 : (double)w->demux.source->size / (double)w->bytes;
    return fmax(0, in_file) * (double)w->file->files_in_run;
}

// One decoder to a thread is the most efficient. A decoder gets more threads when the frames of so
// many jobs would not fit in memory, or when the run has too few jobs to go round.
static int threads_for(plan *p, const job *j, int wanted) {
    const planner *settings = p->walk->planner;
    double job_bytes = 1.5 * j->track.codec->width * j->track.codec->height * wanted;
    double jobs = (double)settings->read_ahead / (job_bytes + 1);
    if (j->jobs_in_run > 0)
        jobs = fmin(jobs, j->jobs_in_run);
    int threads = (int)ceil(settings->threads / fmax(1, round(jobs)));
    // Decoders are reused only at the same number of threads, so it does not go down again.
    threads = FFMAX(FFMIN(threads, j->count / 4), p->threads);
    return p->threads = cpu_useful_threads(&j->track, threads);
}

static vp_status fill_job(plan *p, job *j, int end, vp_error *err) {
    const walk *w = p->walk;
    int64_t *slots = p->stamps; // each packet's position in the job, or -1
    int wanted = 0;
    for (int i = 0; i < w->count; i++) {
        const coded *c = &w->window[i];
        slots[i] = i < end && is_needed(p, c) ? j->count : -1;
        if (slots[i] < 0)
            continue;
        job_packet *to = &j->packets[j->count++];
        *to = (job_packet){av_packet_clone(c->packet), c->frame, !is_frame(c)};
        if (!to->packet)
            return out_of_memory(err);
        to->packet->flags &= ~AV_PKT_FLAG_DISCARD;
        to->packet->dts = AV_NOPTS_VALUE;
        j->bytes += c->packet->size;
        j->has_headers |= c->traits.headers;
        wanted += c->frame.repeats > 0;
    }
    for (int i = 0, rank = 0; i < w->count; i++) {
        int slot = (int)slots[p->shown[i] - w->window];
        if (slot >= 0) {
            j->shown[rank] = slot;
            j->packets[slot].packet->pts = rank++;
        }
    }
    j->track.planned = true;
    j->starts_with_headers = w->window[0].traits.headers;
    j->jobs_in_run = guess_jobs_in_run(p);
    j->threads = threads_for(p, j, wanted);
    return VP_OK;
}

static vp_status submit_window(plan *p, vp_error *err) {
    walk *w = p->walk;
    int end = w->count;
    while (end && !w->window[end - 1].frame.repeats)
        end--;
    if (end == 0)
        return VP_OK;
    job *j = walk_job(w, end);
    if (!j)
        return out_of_memory(err);
    vp_status status = fill_job(p, j, end, err);
    if (status == VP_OK)
        w->planner->submit(w->planner->user, j);
    else
        job_free(j);
    return status;
}

// Goes to a keyframe, if it really is one and is shown no later than `time`.
static bool land(walk *w, landmark at, double time) {
    demux_jump(&w->demux, at);
    w->reason = VP_OK;
    walk_read(w);
    timeline later = w->timeline;
    return w->ahead.packet && w->ahead.traits.restart && !w->ahead.traits.irregular &&
           timeline_place(&later, w->ahead.stamp, 0) <= time;
}

// Passes over groups of pictures without reading them, where the container can count their frames.
static vp_status jump(plan *p, vp_error *err) {
    walk *w = p->walk;
    int64_t index;
    double time;
    landmark from, to;
    sampler_skips_to(&w->sampler, &index, &time);
    if (!p->may_jump || w->timeline.frames == 0 ||
        !demux_find_keyframe(&w->demux, w->window[0].packet->pos, index, time, &from, &to))
        return VP_OK;

    int64_t frames = w->timeline.frames;
    for (int i = 1; i < w->count; i++)
        frames -= !w->window[i].trimmed;
    VP_TRY(walk_drop(w, w->count, err));
    if (land(w, to, index ? INFINITY : time)) {
        frames += to.frames_before - from.frames_before;
    } else {
        p->may_jump = false;
        if (!land(w, from, INFINITY))
            return w->ahead.packet ? DAMAGED : w->reason;
    }
    vp_status status = take_keyframe(w, err);
    leave_out_leading(w);
    for (int i = 1; i < w->count; i++)
        frames += !w->window[i].trimmed;
    w->timeline.frames = frames;
    return status;
}

static vp_status plan_window(plan *p, vp_error *err) {
    walk *w = p->walk;
    VP_TRY(fill_window(p, err));
    VP_TRY(sort_window(p, err));
    bool broken = !w->ahead.packet && w->reason != VP_END;
    bool last = broken || p->next_key == w->count;
    int known = broken ? FFMAX(0, w->count - uncertain_frames(w)) : w->count;
    int own = last ? known : known - 1;
    // Timestamps can start anew at a keyframe, but not at one that has leading pictures.
    sort_stamps(p, w->count > p->next_key + 1 ? w->count : p->next_key);
    sample_window(p, own, known);
    VP_TRY(submit_window(p, err));
    if (w->sampler.done)
        return VP_OK;
    if (last)
        return w->reason;

    VP_TRY(walk_drop(w, p->next_key, err));
    leave_out_leading(w);
    for (int i = 0; i < w->count; i++)
        w->window[i].frame = (frame){0};
    return jump(p, err);
}

vp_status walk_planning(walk *w, vp_error *err) {
    if (!w->ahead.traits.restart)
        return VP_MORE;
    plan p = {.walk = w, .may_jump = true};
    vp_status status = take_keyframe(w, err);
    if (w->count && w->window[0].traits.open)
        leave_out_leading(w); // what they refer to is not in the file
    while (status == VP_OK && !w->sampler.done)
        status = plan_window(&p, err);
    av_free(p.shown);
    av_free(p.stamps);
    return status;
}
