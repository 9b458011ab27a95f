#include "decode/hardware.h"

#include <pthread.h>

enum { OUTPUT_SURFACES = 2, KINDS_KEPT = 4 };
// What a decoder that has been outgrown once is given at least, so that it is not outgrown again.
enum { ROOMY_SIDE = 1920, ROOMY_SURFACES = 20 };

typedef struct hardware_decoder {
    CUvideodecoder handle;
    CUVIDDECODECREATEINFO made; // as created, with the sizes of the last reconfiguration
} hardware_decoder;

struct nvdec {
    int32_t device;
    // One for each codec, depth and chroma format met lately. The first is the one in use.
    hardware_decoder kinds[KINDS_KEPT];
    // Making or destroying a decoder synchronises its context, so they have one of their own.
    vp_side_context *context;
    const vp_ext_cuda *cuda;
    // Every copy out of a surface counts as writing this byte. That makes the runtime order the
    // next use of the surfaces behind the copy, with no wait on the host.
    vp_item *token;
};

CuvidFunctions *cuvid;

// The driver makes decoders no faster side by side, and then none is ready before all are.
static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER;

static void load_library(void) { cuvid_load_functions(&cuvid, NULL); }

// Asking takes half as long as making a decoder, so the answers are kept. Zeroed if unsupported.
static CUVIDDECODECAPS ask(int32_t device, cudaVideoCodec codec, cudaVideoChromaFormat chroma,
                           unsigned extra_bits) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct answer {
        int64_t question;
        CUVIDDECODECAPS caps;
    } answers[64];
    static int count;

    int64_t question = (int64_t)device << 32 | codec << 16 | chroma << 8 | extra_bits;
    CUVIDDECODECAPS caps = {codec, chroma, extra_bits};
    pthread_mutex_lock(&lock);
    int at = 0;
    while (at < count && answers[at].question != question)
        at++;
    if (at < count)
        caps = answers[at].caps;
    else if (cuvid->cuvidGetDecoderCaps(&caps) != CUDA_SUCCESS)
        caps = (CUVIDDECODECAPS){0};
    else if (count < (int)FF_ARRAY_ELEMS(answers))
        answers[count++] = (struct answer){question, caps};
    pthread_mutex_unlock(&lock);
    return caps;
}

int nvdec_engines(int32_t device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (!cuvid || !cuvid->cuvidGetDecoderCaps)
        return 0;
    CUVIDDECODECAPS caps = ask(device, cudaVideoCodec_H264, cudaVideoChromaFormat_420, 0);
    return caps.bIsSupported ? FFMAX(1, caps.nNumNVDECs) : 0;
}

vp_status hardware_open(nvdec **out, vp_call *scope) {
    vp_view byte = vp_bytes_view(1);
    const vp_view *token;
    VP_TRY(vp->alloc(scope, &byte, 0, &token));
    nvdec *d = *out = calloc(1, sizeof *d);
    if (!d)
        return vp_no_memory(scope);
    d->device = token->device;
    vp->retain(d->token = token->item);
    d->cuda = vp->extension(VP_EXT_CUDA);
    d->context = d->cuda->side_create(scope);
    return VP_OK;
}

static const char *beyond_this_gpu(const nvdec *d, const CUVIDDECODECREATEINFO *want) {
    CUVIDDECODECAPS caps =
        ask(d->device, want->CodecType, want->ChromaFormat, want->bitDepthMinus8);
    if (!caps.bIsSupported || !(caps.nOutputFormatMask >> want->OutputFormat & 1))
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

static bool resize(hardware_decoder *d, const CUVIDDECODECREATEINFO *want) {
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

static bool is_akin(const hardware_decoder *d, const CUVIDDECODECREATEINFO *want) {
    return d->handle && d->made.CodecType == want->CodecType &&
           d->made.ChromaFormat == want->ChromaFormat &&
           d->made.bitDepthMinus8 == want->bitDepthMinus8;
}

// Moves the decoder of this kind to the front; or else an empty place, or the longest idle.
static hardware_decoder *bring_forward(nvdec *d, const CUVIDDECODECREATEINFO *want) {
    int at = 0;
    while (at < KINDS_KEPT - 1 && !is_akin(&d->kinds[at], want))
        at++;
    for (int i = 0; i < KINDS_KEPT && !is_akin(&d->kinds[at], want); i++)
        if (!d->kinds[i].handle)
            at = i;
    for (; at > 0; at--)
        FFSWAP(hardware_decoder, d->kinds[at], d->kinds[at - 1]);
    return d->kinds;
}

static CUVIDDECODECREATEINFO with_room(CUVIDDECODECREATEINFO want, const CUVIDDECODECREATEINFO *old,
                                       unsigned side, unsigned surfaces) {
    want.ulMaxWidth = FFMAX3(want.ulMaxWidth, old->ulMaxWidth, side);
    want.ulMaxHeight = FFMAX3(want.ulMaxHeight, old->ulMaxHeight, side);
    want.ulNumDecodeSurfaces = FFMAX3(want.ulNumDecodeSurfaces, old->ulNumDecodeSurfaces, surfaces);
    return want;
}

// Gives the first decoder another size, if it `fits`, or else replaces it.
static bool resize_or_replace(nvdec *d, CUVIDDECODECREATEINFO want, bool fits) {
    hardware_decoder *decoder = d->kinds;
    CUVIDDECODECREATEINFO resized = with_room(want, &decoder->made, 0, 0);
    if (fits && resize(decoder, &resized)) {
        decoder->made = resized;
        return true;
    }
    CUVIDDECODECREATEINFO roomy = with_room(want, &decoder->made, ROOMY_SIDE, ROOMY_SURFACES);
    if (is_akin(decoder, &want) && !beyond_this_gpu(d, &roomy))
        want = roomy;
    if (decoder->handle)
        cuvid->cuvidDestroyDecoder(decoder->handle);
    decoder->made = want;
    pthread_mutex_lock(&making);
    if (cuvid->cuvidCreateDecoder(&decoder->handle, &want) != CUDA_SUCCESS)
        decoder->handle = NULL;
    pthread_mutex_unlock(&making);
    return decoder->handle != NULL;
}

// Making a decoder takes as long as decoding dozens of frames, so one is kept while it will do,
// resized while that will do, and only then replaced.
vp_status hardware_configure(nvdec *d, vp_call *scope, const CUVIDEOFORMAT *format, int *surfaces,
                             const char **why) {
    CUVIDDECODECREATEINFO want = decoder_for(format);
    const hardware_decoder *decoder = bring_forward(d, &want);
    const CUVIDDECODECREATEINFO *made = &decoder->made;
    bool fits = is_akin(decoder, &want) && want.ulWidth <= made->ulMaxWidth &&
                want.ulHeight <= made->ulMaxHeight &&
                want.ulNumDecodeSurfaces <= made->ulNumDecodeSurfaces;
    if (!fits || made->ulWidth != want.ulWidth || made->ulHeight != want.ulHeight) {
        if ((*why = beyond_this_gpu(d, &want)))
            return DAMAGED;
        if (decoder->handle)
            VP_TRY(await_copies(d, scope));
        d->cuda->side_enter(d->context);
        bool ready = resize_or_replace(d, want, fits);
        d->cuda->side_leave(d->context);
        if (!ready) {
            *why = "no NVDEC decoder could be made, perhaps for lack of GPU memory";
            return DAMAGED;
        }
    }
    *surfaces = (int)made->ulNumDecodeSurfaces;
    return VP_OK;
}

vp_status hardware_decode(nvdec *d, CUVIDPICPARAMS *picture) {
    d->cuda->side_enter(d->context);
    CUresult result = cuvid->cuvidDecodePicture(d->kinds->handle, picture);
    d->cuda->side_leave(d->context);
    return result == CUDA_SUCCESS ? VP_OK : DAMAGED;
}

static bool decoded_cleanly(const hardware_decoder *d, int surface) {
    CUVIDGETDECODESTATUS report = {0};
    if (!cuvid->cuvidGetDecodeStatus || cuvid->cuvidGetDecodeStatus(d->handle, surface, &report))
        return true; // not every codec has a report
    return report.decodeStatus != cuvidDecodeStatus_Error &&
           report.decodeStatus != cuvidDecodeStatus_Error_Concealed;
}

vp_status hardware_map(nvdec *d, vp_call *scope, int surface, mapping *out) {
    const hardware_decoder *decoder = d->kinds;
    VP_TRY(vp->use(scope, d->token, VP_WRITE, NULL));
    CUVIDPROCPARAMS how = {.progressive_frame = 1, .output_stream = vp->stream(scope)};
    CUdeviceptr data = 0;
    unsigned pitch = 0;
    d->cuda->side_enter(d->context);
    CUresult result = cuvid->cuvidMapVideoFrame(decoder->handle, surface, &data, &pitch, &how);
    out->clean = result == CUDA_SUCCESS && decoded_cleanly(decoder, surface);
    d->cuda->side_leave(d->context);
    out->data = (const uint8_t *)data; // NOLINT(performance-no-int-to-ptr)
    out->pitch = pitch;
    out->plane_bytes = pitch * (int64_t)decoder->made.ulHeight;
    return result == CUDA_SUCCESS ? VP_OK : DAMAGED;
}

void hardware_unmap(nvdec *d, const mapping *mapped) {
    d->cuda->side_enter(d->context);
    cuvid->cuvidUnmapVideoFrame(d->kinds->handle, (CUdeviceptr)mapped->data);
    d->cuda->side_leave(d->context);
}

void nvdec_free(nvdec *d, vp_call *call) {
    if (!d)
        return;
    await_copies(d, call); // if the device has failed, nothing is reading the surfaces
    vp->release(d->token);
    d->cuda->side_enter(d->context);
    for (int i = 0; i < KINDS_KEPT; i++)
        if (d->kinds[i].handle)
            cuvid->cuvidDestroyDecoder(d->kinds[i].handle);
    d->cuda->side_leave(d->context);
    d->cuda->side_destroy(d->context);
    free(d);
}
