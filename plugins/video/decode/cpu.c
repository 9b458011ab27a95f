#include "decode/cpu.h"

#include <libavutil/opt.h>

struct cpu_decoder {
    AVCodecContext *context;
    AVFrame *output;
    track track; // what it was opened for
    int threads;
};

// With frame threads, H.264 can lose the mark that it puts on a frame which it has patched up. So
// every frame carries a count of the rows that were really decoded, which tells the same if a frame
// is one slice.
int cpu_useful_threads(const track *t, int threads) {
    enum { MOST = 16 };
    enum AVCodecID codec = t->codec->codec_id;
    bool would_hide_damage = codec == AV_CODEC_ID_MPEG4 || (codec == AV_CODEC_ID_H264 && t->sliced);
    return would_hide_damage ? 1 : av_clip(threads, 1, MOST);
}

static int get_counted_buffer(AVCodecContext *context, AVFrame *picture, int flags) {
    av_buffer_unref(&picture->opaque_ref);
    if (!(picture->opaque_ref = av_buffer_allocz(sizeof(atomic_int))))
        return AVERROR(ENOMEM);
    return avcodec_default_get_buffer2(context, picture, flags);
}

static void count_rows(AVCodecContext *context, const AVFrame *picture,
                       int offsets[AV_NUM_DATA_POINTERS], int y, int type, int height) {
    (void)context, (void)offsets, (void)y, (void)type;
    if (picture->opaque_ref && height > 0)
        *(atomic_int *)picture->opaque_ref->data += height;
}

static bool interlaced(const AVFrame *picture) {
#ifdef AV_FRAME_FLAG_INTERLACED
    return picture->flags & AV_FRAME_FLAG_INTERLACED;
#else
    return picture->interlaced_frame;
#endif
}

static bool is_clean(const AVCodecContext *context, const AVFrame *picture) {
    bool marked = picture->flags & AV_FRAME_FLAG_CORRUPT; // as all that it would have dropped are
    if (picture->decode_error_flags || (marked && !(context->flags2 & AV_CODEC_FLAG2_SHOW_ALL)))
        return false;
    if (!context->draw_horiz_band || !picture->opaque_ref)
        return true;
    int rows = *(atomic_int *)picture->opaque_ref->data;
    return rows == picture->height || (rows == 0 && interlaced(picture)); // a field with no twin
}

static vp_status make_context(const track *t, AVCodecContext **out, vp_error *err) {
    const AVCodec *codec = avcodec_find_decoder(t->codec->codec_id);
    if (!codec)
        return set_error(err, VP_ERR_INPUT, "needs a decoder for %s, which this FFmpeg lacks",
                         avcodec_get_name(t->codec->codec_id));
    AVCodecContext *context = *out = avcodec_alloc_context3(codec);
    if (!context || avcodec_parameters_to_context(context, t->codec) < 0)
        return out_of_memory(err);
    context->log_level_offset = SILENT;
    context->max_pixels = MAX_PIXELS;
    context->flags |= AV_CODEC_FLAG_UNALIGNED; // or a crop on the left is rounded down
    context->thread_count = 1;
    // Told to stop at any flaw, H.264 would stop at the harmless ones that follow an open keyframe,
    // and TIFF at any tag that it does not know.
    if (codec->id != AV_CODEC_ID_H264 && codec->id != AV_CODEC_ID_TIFF)
        context->err_recognition |= AV_EF_EXPLODE;
    return VP_OK;
}

static vp_status open_context(AVCodecContext *context, vp_error *err) {
    int result = avcodec_open2(context, NULL, NULL);
    if (result == AVERROR(ENOMEM) || result == AVERROR(EAGAIN))
        return out_of_memory(err);
    if (result < 0)
        return set_error(err, VP_ERR_INPUT, "has %s headers that cannot be used: %s",
                         avcodec_get_name(context->codec_id), av_err2str(result));
    return VP_OK;
}

static void tune_h264(AVCodecContext *context, const track *t) {
    // Left to guess how far frames are reordered, it drops some while it learns.
    context->has_b_frames = FFMAX(context->has_b_frames, t->reorder);
    // After an open keyframe it would drop the pictures that it still holds when the packets end.
    if (t->planned)
        context->flags2 |= AV_CODEC_FLAG2_SHOW_ALL;
    if (t->x264_build)
        av_opt_set_int(context->priv_data, "x264_build", t->x264_build, 0);
    if (context->thread_count == 1)
        return;
    context->get_buffer2 = get_counted_buffer;
    context->draw_horiz_band = count_rows;
#if LIBAVCODEC_VERSION_MAJOR < 60
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    context->thread_safe_callbacks = 1;
#pragma GCC diagnostic pop
#endif
}

static vp_status open_decoder(cpu_decoder *d, const track *t, int threads, vp_error *err) {
    d->threads = threads;
    d->track = *t;
    d->track.codec = avcodec_parameters_alloc();
    d->output = av_frame_alloc();
    if (!d->output || !d->track.codec || avcodec_parameters_copy(d->track.codec, t->codec) < 0)
        return out_of_memory(err);
    VP_TRY(make_context(t, &d->context, err));
    d->context->thread_count = threads;
    if (t->codec->codec_id == AV_CODEC_ID_H264)
        tune_h264(d->context, t);
    return open_context(d->context, err);
}

static bool same_parameters(const AVCodecParameters *a, const AVCodecParameters *b) {
    return a->codec_id == b->codec_id && a->width == b->width && a->height == b->height &&
           a->color_range == b->color_range && a->color_space == b->color_space &&
           a->color_trc == b->color_trc && a->color_primaries == b->color_primaries &&
           a->chroma_location == b->chroma_location &&
           av_cmp_q(a->sample_aspect_ratio, b->sample_aspect_ratio) == 0 &&
           a->extradata_size == b->extradata_size &&
           (!a->extradata_size || memcmp(a->extradata, b->extradata, a->extradata_size) == 0);
}

static bool suits(const cpu_decoder *d, const track *t, int threads) {
    // Other decoders remember the quirks of the encoder that they last met, and MPEG-4 even guesses
    // at them from the pictures that it happens to have seen.
    enum AVCodecID codec = t->codec->codec_id;
    if (codec == AV_CODEC_ID_MPEG4)
        return false;
    bool forgets = codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC ||
                   codec == AV_CODEC_ID_VP9 || codec == AV_CODEC_ID_AV1;
    return (forgets || d->track.file_serial == t->file_serial) && d->threads == threads &&
           d->track.reorder >= t->reorder && d->track.x264_build == t->x264_build &&
           same_parameters(d->track.codec, t->codec);
}

vp_status cpu_prepare(cpu_decoder **decoder, const track *t, int threads, vp_error *err) {
    if (*decoder && suits(*decoder, t, threads)) {
        avcodec_flush_buffers((*decoder)->context);
        return VP_OK;
    }
    cpu_free(decoder);
    if (!(*decoder = calloc(1, sizeof **decoder)))
        return out_of_memory(err);
    vp_status status = open_decoder(*decoder, t, threads, err);
    if (status != VP_OK)
        cpu_free(decoder);
    return status;
}

// Decoders also blame memory for sizes and references that make no sense, so that counts as damage.
static vp_status failure(int result, vp_error *err) {
    if (result == AVERROR_PATCHWELCOME || result == AVERROR(ENOSYS))
        return set_error(err, VP_ERR_INPUT, "uses a feature that this FFmpeg cannot decode");
    if (result == AVERROR(EINVAL) || result == AVERROR(ERANGE))
        return set_error(err, VP_ERR_INPUT,
                         "has a picture that is malformed or past the limit of %d pixels",
                         MAX_PIXELS);
    return DAMAGED;
}

vp_status cpu_decode(cpu_decoder *d, const AVPacket *packet, frame_handler handle, void *user,
                     vp_error *err) {
    int result = avcodec_send_packet(d->context, packet);
    while (result >= 0 && (result = avcodec_receive_frame(d->context, d->output)) >= 0) {
        vp_status status = handle(user, d->output, is_clean(d->context, d->output), err);
        av_frame_unref(d->output);
        VP_TRY(status);
    }
    return result == AVERROR(EAGAIN) || result == AVERROR_EOF ? VP_OK : failure(result, err);
}

void cpu_free(cpu_decoder **decoder) {
    cpu_decoder *d = *decoder;
    if (!d)
        return;
    avcodec_free_context(&d->context);
    avcodec_parameters_free(&d->track.codec);
    av_frame_free(&d->output);
    free(d);
    *decoder = NULL;
}

// A decoder asks for memory once it has read the headers. Refusing stops it there.
static int describe_and_refuse(AVCodecContext *context, AVFrame *picture, int flags) {
    (void)flags;
    AVFrame *about = context->opaque;
    if (about->width == 0 && av_frame_copy_props(about, picture) >= 0) {
        about->format = picture->format;
        about->width = context->width;
        about->height = context->height;
    }
    return AVERROR_EXIT;
}

vp_status cpu_describe(const track *t, const AVPacket *packet, AVFrame *about, vp_error *err) {
    AVCodecContext *context = NULL;
    vp_status status = make_context(t, &context, err);
    if (status == VP_OK) {
        context->opaque = about;
        // A JPEG decoder says which way is up only when it is done.
        if (context->codec_id != AV_CODEC_ID_MJPEG)
            context->get_buffer2 = describe_and_refuse;
        status = open_context(context, err);
    }
    if (status == VP_OK) {
        int result = avcodec_send_packet(context, packet);
        if (about->width == 0 && result >= 0 && avcodec_send_packet(context, NULL) >= 0)
            result = avcodec_receive_frame(context, about); // some decoders never ask
        status = about->width ? VP_OK : failure(result, err);
    }
    avcodec_free_context(&context);
    return status;
}
