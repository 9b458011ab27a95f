// The limit for video.read on CUDA: frames a second with every NVDEC engine decoding a raw stream
// from memory, two decoders to each, and nothing copied.
// Usage: bench_video_engines h264|hevc FILE
#include <ffnvcodec/dynlink_loader.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

namespace {

CudaFunctions *cuda;
CuvidFunctions *cuvid;
std::atomic<int> decoders_made;
std::atomic<long> frames;
std::atomic<bool> stop;

void check(int result, const char *what) {
    if (result != 0) {
        std::fprintf(stderr, "%s failed with %d\n", what, result);
        std::_Exit(1);
    }
}

int on_sequence(void *user, CUVIDEOFORMAT *format) {
    auto *decoder = static_cast<CUvideodecoder *>(user);
    CUVIDDECODECREATEINFO how{};
    how.CodecType = format->codec;
    how.ChromaFormat = format->chroma_format;
    how.ulWidth = how.ulTargetWidth = format->coded_width;
    how.ulHeight = how.ulTargetHeight = format->coded_height;
    how.ulNumDecodeSurfaces = format->min_num_decode_surfaces + 4;
    how.ulNumOutputSurfaces = 2;
    if (!*decoder) {
        check(cuvid->cuvidCreateDecoder(decoder, &how), "cuvidCreateDecoder");
        decoders_made++;
    }
    return static_cast<int>(how.ulNumDecodeSurfaces);
}

int on_decode(void *user, CUVIDPICPARAMS *picture) {
    check(cuvid->cuvidDecodePicture(*static_cast<CUvideodecoder *>(user), picture), "decoding");
    return 1;
}

int on_display(void *user, CUVIDPARSERDISPINFO *shown) {
    CUvideodecoder decoder = *static_cast<CUvideodecoder *>(user);
    CUVIDPROCPARAMS how{};
    how.progressive_frame = 1;
    CUdeviceptr surface;
    unsigned pitch;
    check(cuvid->cuvidMapVideoFrame(decoder, shown->picture_index, &surface, &pitch, &how), "map");
    cuvid->cuvidUnmapVideoFrame(decoder, surface);
    frames++;
    return 1;
}

void decode_over_and_over(CUcontext context, cudaVideoCodec codec, const std::string &stream) {
    check(cuda->cuCtxPushCurrent(context), "cuCtxPushCurrent");
    CUvideodecoder decoder = nullptr;
    CUVIDPARSERPARAMS how{};
    how.CodecType = codec;
    how.ulMaxNumDecodeSurfaces = 1;
    how.ulMaxDisplayDelay = 4;
    how.pUserData = &decoder;
    how.pfnSequenceCallback = on_sequence;
    how.pfnDecodePicture = on_decode;
    how.pfnDisplayPicture = on_display;
    CUvideoparser parser;
    check(cuvid->cuvidCreateVideoParser(&parser, &how), "cuvidCreateVideoParser");
    CUVIDSOURCEDATAPACKET packet{};
    packet.payload = reinterpret_cast<const unsigned char *>(stream.data());
    packet.payload_size = stream.size();
    while (!stop)
        check(cuvid->cuvidParseVideoData(parser, &packet), "cuvidParseVideoData");
}

} // namespace

int main(int argc, char **argv) {
    using namespace std::chrono;
    check(argc != 3, "reading the arguments");
    std::ifstream file(argv[2], std::ios::binary);
    const std::string stream{std::istreambuf_iterator<char>(file), {}};
    check(stream.empty(), "reading the stream");
    check(cuda_load_functions(&cuda, nullptr) || cuvid_load_functions(&cuvid, nullptr), "loading");

    CUcontext context;
    check(cuda->cuInit(0) || cuda->cuCtxCreate(&context, 0, 0), "making a context");
    CUVIDDECODECAPS caps{};
    caps.eCodecType = std::string(argv[1]) == "hevc" ? cudaVideoCodec_HEVC : cudaVideoCodec_H264;
    caps.eChromaFormat = cudaVideoChromaFormat_420;
    check(cuvid->cuvidGetDecoderCaps(&caps), "cuvidGetDecoderCaps");

    std::vector<std::thread> threads(2 * caps.nNumNVDECs);
    for (auto &thread : threads)
        thread = std::thread(decode_over_and_over, context, caps.eCodecType, std::cref(stream));
    while (decoders_made < static_cast<int>(threads.size()))
        std::this_thread::sleep_for(10ms);
    auto start = steady_clock::now();
    long before = frames;
    std::this_thread::sleep_for(1500ms);
    double seconds = duration<double>(steady_clock::now() - start).count();
    std::printf("%.0f\n", static_cast<double>(frames - before) / seconds);
    std::fflush(stdout);
    std::_Exit(0); // tearing down is slow, and of no interest
}
