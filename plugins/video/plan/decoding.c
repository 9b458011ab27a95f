// The way through a stream whose packets do not tell which frames they hold: decode everything on
// the CPU, and count and sample what comes out.
#include "plan/walk.h"

#include "decode/cpu.h"
#include "decode/picture.h"

enum { MAX_HELD = 32, SAFE_REORDER = 4 };

// A frame is held until the next one tells when it ends, and a B frame until the later frame that
// it was predicted from has come out clean.
typedef struct pass {
    walk *walk;
    job *job; // NULL when only measuring
    AVFrame *held[MAX_HELD];
    place places[MAX_HELD];
    int count;
} pass;

static vp_status sample(pass *p, AVFrame *decoded, place at, vp_error *err) {
    walk *w = p->walk;
    frame f = {NULL, at.index, at.time, sampler_take(&w->sampler, at)};
    if (!f.repeats)
        return VP_OK;
    queue *q = w->planner->queue;
    VP_TRY(queue_await_room(q, p->job, err));
    VP_TRY(
        picture_make(w->file->op, w->planner->device, decoded, &w->demux.track, &f.picture, err));
    return queue_push(q, p->job, f, err);
}

// Samples the first `count` frames, and lets go of all.
static vp_status release_held(pass *p, int count, vp_error *err) {
    vp_status status = VP_OK;
    for (int i = 0; i < p->count; i++) {
        if (i < count && status == VP_OK)
            status = sample(p, p->held[i], p->places[i], err);
        av_frame_free(&p->held[i]);
    }
    p->count = 0;
    return status;
}

static bool is_key(const AVFrame *decoded) {
#ifdef AV_FRAME_FLAG_KEY
    return decoded->flags & AV_FRAME_FLAG_KEY;
#else
    return decoded->key_frame;
#endif
}

static int64_t duration_of(const AVFrame *decoded) {
#if LIBAVUTIL_VERSION_MAJOR >= 58
    return decoded->duration;
#else
    return decoded->pkt_duration;
#endif
}

static vp_status on_frame(void *user, AVFrame *decoded, bool clean, vp_error *err) {
    pass *p = user;
    if (!clean)
        return DAMAGED;
    place at =
        walk_place(p->walk, decoded->best_effort_timestamp, duration_of(decoded), is_key(decoded));
    if (p->count)
        p->places[p->count - 1].until = at.time;
    if (decoded->pict_type != AV_PICTURE_TYPE_B || p->count == MAX_HELD)
        VP_TRY(release_held(p, p->count, err));
    if (!(p->held[p->count] = av_frame_clone(decoded)))
        return out_of_memory(err);
    p->places[p->count++] = at;
    return VP_OK;
}

static vp_status feed(pass *p, cpu_decoder *decoder, coded *c, vp_error *err) {
    if (c->left_out && (c->traits.leading || c->traits.disposable))
        return VP_OK;
    if (c->left_out)
        c->packet->flags |= AV_PKT_FLAG_DISCARD;
    return cpu_decode(decoder, c->packet, on_frame, p, err);
}

static vp_status decode_rest(pass *p, cpu_decoder *decoder, vp_error *err) {
    walk *w = p->walk;
    for (int i = 0; i < w->count && !w->sampler.done; i++)
        VP_TRY(feed(p, decoder, &w->window[i], err));
    for (; w->ahead.packet && !w->sampler.done; walk_read(w))
        VP_TRY(feed(p, decoder, &w->ahead, err));
    if (w->sampler.done)
        return VP_OK;

    // After damage, the last frames to come out of a decoder that reorders may be misplaced.
    const AVCodecDescriptor *codec = avcodec_descriptor_get(w->demux.track.codec->codec_id);
    if (w->reason == VP_END || !(codec->props & AV_CODEC_PROP_REORDER))
        VP_TRY(cpu_decode(decoder, NULL, on_frame, p, err));
    return w->reason;
}

vp_status walk_decoding(walk *w, vp_error *err) {
    const planner *settings = w->planner;
    pass p = {.walk = w};
    if (settings) {
        if (!(p.job = walk_job(w, 0)))
            return out_of_memory(err);
        settings->submit(settings->user, p.job);
        decoders_note_cpu(settings->decoders, &w->demux.track,
                          "its frames cannot be told apart without decoding them");
    }
    // A frame's decoding time is that of the packet that brings it out, so it lags by the decoder's
    // delay, which must then be the true one. Otherwise a longer delay does no harm.
    if (w->stamps_are_dts)
        w->timeline.origin = AV_NOPTS_VALUE;
    else
        w->demux.track.reorder = FFMAX(w->demux.track.reorder, SAFE_REORDER);

    cpu_decoder *decoder = NULL;
    int threads = cpu_useful_threads(&w->demux.track, settings ? settings->threads : 1);
    vp_status status = cpu_prepare(&decoder, &w->demux.track, threads, err);
    if (status == VP_OK)
        status = decode_rest(&p, decoder, err);
    cpu_free(&decoder);

    int sound = status == VP_END ? p.count : status == DAMAGED && p.count;
    double lost_from = sound < p.count ? p.places[sound].time : -1;
    vp_status released = release_held(&p, sound, err);
    if (settings)
        queue_finish(settings->queue, p.job, VP_OK, NULL);
    if (released != VP_OK || w->sampler.done)
        return released;
    return status == DAMAGED && lost_from >= 0 ? damaged_at(err, lost_from) : status;
}
