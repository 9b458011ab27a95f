#include "decode/nvdec.h"

#include "decode/picture.h"
#include "decode/surface.h"

#define FFNV_LOG_FUNC(context, ...) (void)(context)
#define FFNV_DEBUG_LOG_FUNC(context, ...)
#include <ffnvcodec/dynlink_loader.h>
#include <libavcodec/bsf.h>
#include <pthread.h>

extern const unsigned char video_surface_kernels[];

// The engine works DISPLAY_DELAY pictures ahead of the one being copied out.
enum { DISPLAY_DELAY = 3, MAX_SURFACES = 32, OUTPUT_SURFACES = 2 };

struct nvdec {
    CUvideodecoder handle;
    CUVIDDECODECREATEINFO made; // as created, with the sizes of the last reconfiguration
    // Every copy out of a surface counts as writing this byte. That makes the runtime order the
    // next use of the surfaces behind the copy, with no wait on the host.
    vp_item *token;
};

// One job's run. The parser calls back from inside cuvidParseVideoData.
typedef struct session {
    nvdec *decoder;
    collector *collector;
    CUvideoparser parser;
    vp_view stored; // the pictures, as libavcodec would give them
    uint32_t turn;
    int left; // where they lie in a surface
    int top;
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

static CuvidFunctions *cuvid;

static void load_library(void) { cuvid_load_functions(&cuvid, NULL); }

int nvdec_engines(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    CUVIDDECODECAPS caps = {cudaVideoCodec_H264, cudaVideoChromaFormat_420};
    if (!cuvid || !cuvid->cuvidGetDecoderCaps || cuvid->cuvidGetDecoderCaps(&caps) != CUDA_SUCCESS)
        return 0;
    return caps.bIsSupported ? FFMAX(1, caps.nNumNVDECs) : 0;
}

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

static const char *beyond_this_gpu(const CUVIDDECODECREATEINFO *want) {
    CUVIDDECODECAPS caps = {want->CodecType, want->ChromaFormat, want->bitDepthMinus8};
    if (cuvid->cuvidGetDecoderCaps(&caps) != CUDA_SUCCESS || !caps.bIsSupported ||
        !(caps.nOutputFormatMask >> want->OutputFormat & 1))
        return "this GPU's NVDEC lacks that codec, depth or chroma format";
    if (want->ulWidth < caps.nMinWidth || want->ulHeight < caps.nMinHeight)
        return "the pictures are too small for NVDEC";
    if (want->ulMaxWidth > caps.nMaxWidth || want->ulMaxHeight > caps.nMaxHeight ||
        want->ulMaxWidth * want->ulMaxHeight / 256 > caps.nMaxMBCount)
        return "the pictures are too large for NVDEC";
    return NULL;
}

// Surfaces are neither cropped nor scaled by the decoder; the copy crops them.
static CUVIDDECODECREATEINFO decoder_for(const CUVIDEOFORMAT *format) {
    bool deep = format->bit_depth_luma_minus8 > 0;
    bool full = format->chroma_format == cudaVideoChromaFormat_444;
    unsigned width = FFALIGN(format->coded_width, 2);
    unsigned height = FFALIGN(format->coded_height, 2);
    return (CUVIDDECODECREATEINFO){
        .CodecType = format->codec,
        .ChromaFormat = format->chroma_format,
        .bitDepthMinus8 = format->bit_depth_luma_minus8,
        .OutputFormat = (full ? cudaVideoSurfaceFormat_YUV444 : cudaVideoSurfaceFormat_NV12) + deep,
        .ulWidth = width,
        .ulHeight = height,
        .ulMaxWidth = width,
        .ulMaxHeight = height,
        .ulTargetWidth = width,
        .ulTargetHeight = height,
        .display_area = {0, 0, (short)width, (short)height},
        .ulNumDecodeSurfaces = FFMIN(format->min_num_decode_surfaces + DISPLAY_DELAY, MAX_SURFACES),
        .ulNumOutputSurfaces = OUTPUT_SURFACES,
        .ulCreationFlags = cudaVideoCreate_PreferCUVID,
        .DeinterlaceMode = cudaVideoDeinterlaceMode_Weave,
    };
}

static vp_status await_copies(const nvdec *d, vp_call *call) {
    VP_TRY(vp->use(call, d->token, VP_WRITE, NULL));
    return vp->sync(call);
}

static bool resize(nvdec *d, const CUVIDDECODECREATEINFO *want) {
    CUVIDRECONFIGUREDECODERINFO change = {
        .ulWidth = want->ulWidth,
        .ulHeight = want->ulHeight,
        .ulTargetWidth = want->ulWidth,
        .ulTargetHeight = want->ulHeight,
        .ulNumDecodeSurfaces = want->ulNumDecodeSurfaces,
        .display_area = {0, 0, (short)want->ulWidth, (short)want->ulHeight},
    };
    return cuvid->cuvidReconfigureDecoder &&
           cuvid->cuvidReconfigureDecoder(d->handle, &change) == CUDA_SUCCESS;
}

// Making a decoder takes as long as decoding dozens of frames, so one is kept while it will do,
// resized while that will do, and otherwise replaced by one that will do for both.
static int configure(session *s, CUVIDDECODECREATEINFO want) {
    nvdec *d = s->decoder;
    const CUVIDDECODECREATEINFO *made = &d->made;
    bool akin = d->handle && made->CodecType == want.CodecType &&
                made->ChromaFormat == want.ChromaFormat &&
                made->bitDepthMinus8 == want.bitDepthMinus8;
    if (akin && made->ulWidth == want.ulWidth && made->ulHeight == want.ulHeight &&
        made->ulNumDecodeSurfaces >= want.ulNumDecodeSurfaces)
        return (int)made->ulNumDecodeSurfaces;
    const char *why = beyond_this_gpu(&want);
    if (why)
        return decline(s, why);
    vp_status status = d->handle ? await_copies(d, s->scope) : VP_OK;
    if (status != VP_OK)
        return stop(s, status);

    CUVIDDECODECREATEINFO both = want;
    both.ulMaxWidth = FFMAX(want.ulMaxWidth, made->ulMaxWidth);
    both.ulMaxHeight = FFMAX(want.ulMaxHeight, made->ulMaxHeight);
    both.ulNumDecodeSurfaces = FFMAX(want.ulNumDecodeSurfaces, made->ulNumDecodeSurfaces);
    if (akin && !beyond_this_gpu(&both))
        want = both;
    bool fits = akin && want.ulMaxWidth == made->ulMaxWidth &&
                want.ulMaxHeight == made->ulMaxHeight &&
                want.ulNumDecodeSurfaces == made->ulNumDecodeSurfaces;
    if (!fits || !resize(d, &want)) {
        if (d->handle)
            cuvid->cuvidDestroyDecoder(d->handle);
        if (cuvid->cuvidCreateDecoder(&d->handle, &want) != CUDA_SUCCESS) {
            d->handle = NULL;
            return decline(s, "no NVDEC decoder could be made, perhaps for lack of GPU memory");
        }
    }
    d->made = want;
    return (int)want.ulNumDecodeSurfaces;
}

static int CUDAAPI on_sequence(void *user, CUVIDEOFORMAT *format) {
    session *s = user;
    int shift = format->chroma_format == cudaVideoChromaFormat_420;
    bool planar = shift || format->chroma_format == cudaVideoChromaFormat_444;
    uint32_t pixels = VP_FORMAT(VP_LAYOUT_YUV, 8 + format->bit_depth_luma_minus8, shift, shift);
    if (!planar || pixels != s->stored.format)
        return decline(s, "NVDEC is not used for its pixel format");

    CUVIDDECODECREATEINFO want = decoder_for(format);
    s->left = format->display_area.left;
    s->top = format->display_area.top;
    // The parser may round an odd size.
    if (abs(format->display_area.right - s->left - s->stored.width) > 1 ||
        abs(format->display_area.bottom - s->top - s->stored.height) > 1 ||
        s->left + s->stored.width > (int)want.ulWidth ||
        s->top + s->stored.height > (int)want.ulHeight)
        return decline(s, "NVDEC and FFmpeg disagree about its size");
    return configure(s, want);
}

static int CUDAAPI on_decode(void *user, CUVIDPICPARAMS *picture) {
    session *s = user;
    if (s->status != VP_OK || cuvid->cuvidDecodePicture(s->decoder->handle, picture))
        return stop(s, DAMAGED);
    return 1;
}

static vp_status copy_out(session *s, const uint8_t *surface, int64_t pitch, const vp_view *to) {
    uint32_t format = s->stored.format;
    int bytes = vp_sample_bytes(format);
    int64_t plane_bytes = pitch * (int64_t)s->decoder->made.ulHeight;
    surface_copy copy = {.shift = 8 * bytes - vp_format_depth(format)};
    for (int plane = 0; plane < 3; plane++) {
        bool paired = plane && vp_format_shift_x(format); // U and V share a plane of half the size
        int64_t step = bytes << paired;
        int64_t offset = paired ? plane_bytes + (plane - 1) * bytes : plane * plane_bytes;
        offset += (s->top >> paired) * pitch + (s->left >> paired) * step;
        turned_plane from = {surface + offset, step, pitch, vp_plane_width(&s->stored, plane),
                             vp_plane_height(&s->stored, plane)};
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

static bool decoded_cleanly(const nvdec *d, int surface) {
    CUVIDGETDECODESTATUS report = {0};
    if (!cuvid->cuvidGetDecodeStatus || cuvid->cuvidGetDecodeStatus(d->handle, surface, &report))
        return true; // not every codec has a report
    return report.decodeStatus != cuvidDecodeStatus_Error &&
           report.decodeStatus != cuvidDecodeStatus_Error_Concealed;
}

// Unwanted pictures are mapped too: that waits for them, after which their report is final.
static vp_status show(session *s, const CUVIDPARSERDISPINFO *info, struct shown *shown) {
    const nvdec *d = s->decoder;
    *shown = (struct shown){info->timestamp};
    if (collector_wants(s->collector, shown->place)) {
        vp_view like = picture_upright(s->stored, s->turn);
        VP_TRY(vp->alloc(s->scope, &like, 0, &shown->picture));
        vp->retain(shown->picture->item);
    }
    VP_TRY(vp->use(s->scope, d->token, VP_WRITE, NULL));
    CUVIDPROCPARAMS how = {.progressive_frame = 1, .output_stream = vp->stream(s->scope)};
    CUdeviceptr surface;
    unsigned pitch;
    if (cuvid->cuvidMapVideoFrame(d->handle, info->picture_index, &surface, &pitch, &how))
        return DAMAGED;
    shown->clean = decoded_cleanly(d, info->picture_index);
    const uint8_t *data = (const uint8_t *)surface; // NOLINT(performance-no-int-to-ptr)
    vp_status status = shown->picture ? copy_out(s, data, pitch, shown->picture) : VP_OK;
    cuvid->cuvidUnmapVideoFrame(d->handle, surface);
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
    if (!s->decoder->token) {
        vp_view byte = vp_bytes_view(1);
        const vp_view *token;
        VP_TRY(vp->alloc(s->scope, &byte, 0, &token));
        vp->retain(s->decoder->token = token->item);
    }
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
    VP_TRY(vp->open(c->job->file->op, &s->scope, err));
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
    if (!*decoder && !(*decoder = calloc(1, sizeof **decoder)))
        return out_of_memory(err);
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
    *why = s.why;
    return status;
}

void nvdec_free(nvdec *d, vp_call *call) {
    if (d && d->handle) {
        await_copies(d, call); // if the device has failed, nothing is reading the surfaces
        cuvid->cuvidDestroyDecoder(d->handle);
    }
    if (d && d->token)
        vp->release(d->token);
    free(d);
}
