#include "plan/walk.h"

// A file may change its parameters between one packet and the next.
static vp_status adopt_parameters(AVCodecParameters *codec, const AVPacket *packet, vp_error *err) {
    size_t size;
    const uint8_t *data = av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, &size);
    if (!data)
        return VP_OK;
    uint8_t *copy = av_mallocz(size + AV_INPUT_BUFFER_PADDING_SIZE);
    if (!copy)
        return out_of_memory(err);
    av_free(codec->extradata);
    codec->extradata = memcpy(copy, data, size);
    codec->extradata_size = (int)size;
    return VP_OK;
}

// An orientation inside the stream holds for the whole file, so that it does not depend on which
// packets are read or decoded, or by what.
static vp_status adopt_turn(walk *w, const traits *t, vp_error *err) {
    if (!t->states_turn || w->container_turns || t->turn == w->demux.track.turn)
        return VP_OK;
    if (w->begun)
        return set_error(err, VP_ERR_INPUT,
                         "changes its display orientation midway, which vp cannot follow; split "
                         "it there, or encode it again");
    w->demux.track.turn = t->turn;
    return VP_OK;
}

static vp_status read_coded(walk *w, coded *c, vp_error *err) {
    if (!(c->packet = av_packet_alloc()))
        return out_of_memory(err);
    VP_TRY(demux_read(&w->demux, c->packet, err));

    size_t size;
    uint8_t *news = av_packet_get_side_data(c->packet, AV_PKT_DATA_NEW_EXTRADATA, &size);
    if (news) {
        AVCodecParameters codec = *w->demux.track.codec;
        codec.extradata = news;
        codec.extradata_size = (int)size;
        VP_TRY(inspector_open(&w->inspector, &codec, err));
    }
    c->traits = inspect(&w->inspector, c->packet);
    c->traits.headers |= news != NULL;
    w->demux.track.sliced |= c->traits.sliced;
    if ((int64_t)c->traits.width * c->traits.height > MAX_PIXELS)
        return too_large(err, c->traits.width, c->traits.height);
    VP_TRY(adopt_turn(w, &c->traits, err));

    if (w->demux.packets == 1)
        w->stamps_are_dts = w->demux.container == AVI || c->packet->pts == AV_NOPTS_VALUE;
    c->stamp = w->stamps_are_dts ? c->packet->dts : c->packet->pts;
    c->restarts = w->restarts += c->traits.restart;
    c->trimmed = c->packet->flags & AV_PKT_FLAG_DISCARD;
    return VP_OK;
}

void walk_read(walk *w) {
    av_packet_free(&w->ahead.packet);
    w->ahead = (coded){0};
    if (w->reason == VP_OK)
        w->reason = read_coded(w, &w->ahead, &w->error);
    if (w->reason != VP_OK)
        av_packet_free(&w->ahead.packet);
}

static bool can_begin(const coded *c) {
    return c->traits.key || c->traits.intra || c->traits.headers ||
           c->packet->flags & AV_PKT_FLAG_KEY;
}

vp_status walk_open(walk *w, source *s, int stream, vp_error *err) {
    demux *d = &w->demux;
    VP_TRY(demux_open(d, s, stream, err));
    VP_TRY(inspector_open(&w->inspector, d->track.codec, err));
    if (d->stream->time_base.num <= 0 || d->stream->time_base.den <= 0)
        return damaged_at(err, 0);
    AVRational rate = d->stream->avg_frame_rate;
    w->timeline = timeline_start(d->stream->time_base, rate.num ? rate : d->stream->r_frame_rate,
                                 d->format->iformat->flags & AVFMT_TS_DISCONT);
    w->sampler.slack = timeline_slack(&w->timeline);
    w->container_turns = d->track.turn != 0;

    // A recording can start anywhere.
    int64_t undecodable = 0;
    for (walk_read(w); w->ahead.packet && !can_begin(&w->ahead); walk_read(w))
        undecodable += !w->ahead.trimmed;
    if (!w->ahead.packet && w->reason == VP_END)
        return set_error(err, VP_ERR_INPUT, undecodable ? "has no keyframe" : "has no frames");
    if (!w->ahead.packet) {
        *err = w->error;
        return w->reason == DAMAGED ? damaged_at(err, 0) : w->reason;
    }
    w->begun = true;
    if (undecodable && w->planner)
        vp->log(w->file->op, VP_LOG_WARNING,
                "'%s' starts with %" PRId64 " frames before its first keyframe, which are left out",
                w->file->path ? w->file->path : "a video in memory", undecodable);
    if (d->track.codec->codec_id == AV_CODEC_ID_H264)
        d->track.x264_build = x264_build_of(w->ahead.packet);
    return VP_OK;
}

vp_status walk_extend(walk *w, vp_error *err) {
    if (w->count == w->room) {
        int room = 2 * w->room + 64;
        coded *window = av_realloc_array(w->window, room, sizeof *window);
        if (!window)
            return out_of_memory(err);
        w->window = window;
        w->room = room;
    }
    if (w->count == 0)
        VP_TRY(adopt_parameters(w->demux.track.codec, w->ahead.packet, err));
    w->bytes += w->ahead.packet->size;
    w->window[w->count++] = w->ahead;
    w->ahead.packet = NULL;
    walk_read(w);
    return VP_OK;
}

vp_status walk_drop(walk *w, int count, vp_error *err) {
    vp_status status = VP_OK;
    for (int i = 1; i <= count && i < w->count && status == VP_OK; i++)
        status = adopt_parameters(w->demux.track.codec, w->window[i].packet, err);
    for (int i = 0; i < count; i++) {
        w->bytes -= w->window[i].packet->size;
        av_packet_free(&w->window[i].packet);
    }
    w->count -= count;
    if (w->count)
        memmove(w->window, w->window + count, w->count * sizeof *w->window);
    return status;
}

place walk_place(walk *w, int64_t stamp, int64_t duration, bool key) {
    int64_t index = w->timeline.frames;
    // AVI gives every frame one tick, however many it lasts, so the last gap is the better guide.
    double time = timeline_place(&w->timeline, stamp, w->demux.container == AVI ? 0 : duration);
    return (place){index, time, timeline_end(&w->timeline), key};
}

job *walk_job(walk *w, int packets) {
    job *j = job_new(w->file, &w->demux.track, packets);
    const source *s = w->demux.source;
    if (j && s->size > 0)
        j->progress = FFMIN(1, (double)s->position / (double)s->size);
    return j;
}

void walk_close(walk *w) {
    for (int i = 0; i < w->count; i++)
        av_packet_free(&w->window[i].packet);
    av_free(w->window);
    av_packet_free(&w->ahead.packet);
    inspector_close(&w->inspector);
    demux_close(&w->demux);
}
