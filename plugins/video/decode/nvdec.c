#include "decode/nvdec.h"

#include "decode/hardware.h"
#include "decode/picture.h"
#include "decode/surface.h"

#include <libavcodec/bsf.h>

extern const unsigned char video_surface_kernels[];

// One job's run. The parser calls back from inside cuvidParseVideoData.
typedef struct session {
    nvdec *decoder;
    collector *collector;
    CUvideoparser parser;
    vp_view stored; // the pictures, as libavcodec would give them
    uint32_t turn;
    vp_call *scope;
    vp_status status; // of the callbacks
    const char *why;
    struct shown {
        int64_t place;
        bool clean;
        const vp_view *picture;
    } shown[2 * MAX_SURFACES]; // since the scope was opened
    int shown_count;
} session;

static cudaVideoCodec codec_of(const track *t) {
    switch (t->codec->codec_id) {
    case AV_CODEC_ID_H264:
        return cudaVideoCodec_H264;
    case AV_CODEC_ID_HEVC:
        return cudaVideoCodec_HEVC;
    case AV_CODEC_ID_VP8:
        return cudaVideoCodec_VP8;
    case AV_CODEC_ID_VP9:
        return cudaVideoCodec_VP9;
    case AV_CODEC_ID_AV1:
        return cudaVideoCodec_AV1;
    case AV_CODEC_ID_MPEG2VIDEO:
        return cudaVideoCodec_MPEG2;
    case AV_CODEC_ID_MPEG4:
        return cudaVideoCodec_MPEG4;
    default:
        return cudaVideoCodec_NumCodecs;
    }
}

const char *nvdec_objection(const track *t) {
    if (codec_of(t) == cudaVideoCodec_NumCodecs)
        return "NVDEC is not used for that codec";
    return t->crop[0] | t->crop[1] | t->crop[2] | t->crop[3] ? "its container crops it" : NULL;
}

// These two return 0, which stops the parser.
static int stop(session *s, vp_status status) {
    if (s->status == VP_OK)
        s->status = status;
    return 0;
}

static int decline(session *s, const char *why) {
    s->why = why;
    return stop(s, DAMAGED);
}

static int CUDAAPI on_sequence(void *user, CUVIDEOFORMAT *format) {
    session *s = user;
    int shift = format->chroma_format == cudaVideoChromaFormat_420;
    bool planar = shift || format->chroma_format == cudaVideoChromaFormat_444;
    uint32_t pixels = VP_FORMAT(VP_LAYOUT_YUV, 8 + format->bit_depth_luma_minus8, shift, shift);
    if (!planar || pixels != s->stored.format)
        return decline(s, "NVDEC is not used for its pixel format");

    // The parser may round an odd size up.
    int wider_by = format->display_area.right - s->stored.width;
    int taller_by = format->display_area.bottom - s->stored.height;
    bool inside = s->stored.width <= (int)format->coded_width &&
                  s->stored.height <= (int)format->coded_height;
    if (format->display_area.left || format->display_area.top || !inside || wider_by < 0 ||
        wider_by > 1 || taller_by < 0 || taller_by > 1)
        return decline(s, "it is cropped in a way that NVDEC does not follow");
    int surfaces = 0;
    vp_status status = hardware_configure(s->decoder, s->scope, format, &surfaces, &s->why);
    return status == VP_OK ? surfaces : stop(s, status);
}

static int CUDAAPI on_decode(void *user, CUVIDPICPARAMS *picture) {
    session *s = user;
    if (s->status != VP_OK || hardware_decode(s->decoder, picture) != VP_OK)
        return stop(s, DAMAGED);
    return 1;
}

static vp_status copy_out(session *s, const mapping *surface, const vp_view *to) {
    uint32_t format = s->stored.format;
    int bytes = vp_sample_bytes(format);
    int64_t plane_bytes = surface->plane_bytes;
    surface_copy copy = {.shift = 8 * bytes - vp_format_depth(format)};
    for (int plane = 0; plane < 3; plane++) {
        bool paired = plane && vp_format_shift_x(format); // U and V share a plane of half the size
        int64_t step = bytes << paired;
        int64_t offset = paired ? plane_bytes + (plane - 1) * bytes : plane * plane_bytes;
        turned_plane from = {surface->data + offset, step, surface->pitch,
                             vp_plane_width(&s->stored, plane), vp_plane_height(&s->stored, plane)};
        copy.from[plane] = turn_plane(from, s->turn);
        copy.to[plane] = to->planes[plane];
        copy.pitches[plane] = to->pitches[plane];
    }
    uint32_t block_bytes = SURFACE_BLOCK_X * SURFACE_RUN_BYTES;
    vp_launch launch = {
        .size = sizeof launch,
        .image = video_surface_kernels,
        .kernel = bytes == 1 ? "copy_surface_8" : "copy_surface_16",
        .grid = {(to->width * bytes + block_bytes - 1) / block_bytes,
                 (to->height + SURFACE_BLOCK_Y - 1) / SURFACE_BLOCK_Y, 3},
        .block = {SURFACE_BLOCK_X, SURFACE_BLOCK_Y},
        .params = &copy,
        .params_bytes = sizeof copy,
    };
    return vp->launch(s->scope, &launch);
}

// Unwanted pictures are mapped too: that waits for them, after which their report is final.
static vp_status show(session *s, const CUVIDPARSERDISPINFO *info, struct shown *shown) {
    *shown = (struct shown){info->timestamp};
    if (collector_wants(s->collector, shown->place)) {
        vp_view like = picture_upright(s->stored, s->turn);
        VP_TRY(vp->alloc(s->scope, &like, 0, &shown->picture));
        vp->retain(shown->picture->item);
    }
    mapping surface;
    VP_TRY(hardware_map(s->decoder, s->scope, info->picture_index, &surface));
    shown->clean = surface.clean;
    vp_status status = shown->picture ? copy_out(s, &surface, shown->picture) : VP_OK;
    hardware_unmap(s->decoder, &surface);
    return status;
}

static int CUDAAPI on_display(void *user, CUVIDPARSERDISPINFO *info) {
    session *s = user;
    if (s->status != VP_OK || s->shown_count == FF_ARRAY_ELEMS(s->shown))
        return stop(s, DAMAGED);
    vp_status status = show(s, info, &s->shown[s->shown_count++]);
    return status == VP_OK ? 1 : stop(s, status);
}

static vp_status start_parser(session *s) {
    if (!s->decoder)
        VP_TRY(hardware_open(&s->decoder, s->scope));
    CUVIDPARSERPARAMS how = {
        .CodecType = codec_of(&s->collector->job->track),
        .ulMaxNumDecodeSurfaces = 1, // on_sequence gives the real number
        .ulErrorThreshold = 100,
        .ulMaxDisplayDelay = DISPLAY_DELAY,
        .pUserData = s,
        .pfnSequenceCallback = on_sequence,
        .pfnDecodePicture = on_decode,
        .pfnDisplayPicture = on_display,
    };
    return cuvid->cuvidCreateVideoParser(&s->parser, &how) ? DAMAGED : VP_OK;
}

// Each packet has a scope of its own, since pictures can leave only when their scope has ended.
static vp_status parse(session *s, CUVIDSOURCEDATAPACKET packet, vp_error *err) {
    collector *c = s->collector;
    VP_TRY(queue_await_room(c->queue, c->job, err));
    VP_TRY(vp->open_scope(c->job->file->op, &s->scope, err));
    s->status = s->parser ? VP_OK : start_parser(s);
    if (s->status == VP_OK && cuvid->cuvidParseVideoData(s->parser, &packet))
        stop(s, DAMAGED);
    vp_status status = vp->finish(s->scope, s->status == DAMAGED ? VP_OK : s->status, err);
    if (status == VP_OK)
        status = s->status;

    for (const struct shown *shown = s->shown; shown < s->shown + s->shown_count; shown++) {
        if (status == VP_OK)
            status = collector_add(c, shown->place, shown->clean, shown->picture, err);
        else
            picture_release(shown->picture);
    }
    s->shown_count = 0;
    return status;
}

// The parser wants start codes, where MP4 and Matroska have lengths.
static vp_status open_filter(const track *t, AVBSFContext **filter, vp_error *err) {
    const char *name = NULL; // a filter that does nothing
    if (t->codec->codec_id == AV_CODEC_ID_H264)
        name = "h264_mp4toannexb";
    else if (t->codec->codec_id == AV_CODEC_ID_HEVC)
        name = "hevc_mp4toannexb";
    if (av_bsf_list_parse_str(name, filter) < 0)
        return DAMAGED;
    if (avcodec_parameters_copy((*filter)->par_in, t->codec) < 0)
        return out_of_memory(err);
    return av_bsf_init(*filter) < 0 ? DAMAGED : VP_OK;
}

static vp_status feed(session *s, AVBSFContext *filter, AVPacket *packet, vp_error *err) {
    const job *j = s->collector->job;
    const AVCodecParameters *codec = filter->par_out;
    bool has_start_codes = codec->codec_id != AV_CODEC_ID_AV1 &&
                           codec->codec_id != AV_CODEC_ID_VP9 && codec->codec_id != AV_CODEC_ID_VP8;
    if (has_start_codes && codec->extradata_size)
        VP_TRY(parse(s, (CUVIDSOURCEDATAPACKET){0, codec->extradata_size, codec->extradata}, err));
    for (int i = 0; i < j->count; i++) {
        av_packet_unref(packet);
        if (av_packet_ref(packet, j->packets[i].packet) < 0)
            return out_of_memory(err);
        if ((i && av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, NULL)) ||
            av_bsf_send_packet(filter, packet) < 0 || av_bsf_receive_packet(filter, packet) < 0)
            return DAMAGED;
        CUVIDSOURCEDATAPACKET data = {CUVID_PKT_TIMESTAMP, packet->size, packet->data, packet->pts};
        VP_TRY(parse(s, data, err));
    }
    return parse(s, (CUVIDSOURCEDATAPACKET){CUVID_PKT_ENDOFSTREAM}, err);
}

// Taking the size and tags from libavcodec makes them the same on both devices.
static vp_status describe(session *s, vp_error *err) {
    const job *j = s->collector->job;
    return picture_of_keyframe(&j->track, j->packets[0].packet, &s->stored, &s->turn, err);
}

vp_status nvdec_run(nvdec **decoder, collector *c, const char **why, vp_error *err) {
    session s = {*decoder, c};
    AVBSFContext *filter = NULL;
    AVPacket *packet = av_packet_alloc();
    vp_status status = packet ? describe(&s, err) : out_of_memory(err);
    if (status == VP_OK)
        status = open_filter(&c->job->track, &filter, err);
    if (status == VP_OK)
        status = feed(&s, filter, packet, err);
    if (s.parser)
        cuvid->cuvidDestroyVideoParser(s.parser);
    av_bsf_free(&filter);
    av_packet_free(&packet);
    *decoder = s.decoder;
    *why = s.why;
    return status;
}
