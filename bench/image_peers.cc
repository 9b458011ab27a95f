// zimg and swscale for bench/image.py, which calls these functions through ctypes.
#include <zimg.h>
extern "C" {
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

#include <cstdint>
#include <cstdlib>
#include <memory>

// Frames in memory. The layout is that of _Frames in _image_cpu.py.
struct Frames {
    const char *format;
    int64_t width;
    int64_t height;
    int64_t frame_bytes;
    uint8_t *planes[3];
    int64_t pitches[3];
};

// The source's columns from `left`, `columns` wide, make the whole result.
struct Job {
    Frames from;
    Frames to;
    int64_t left;
    int64_t columns;
};

struct Peer {
    explicit Peer(const Job &j) : job(j) {}
    virtual ~Peer() = default;
    virtual bool run(int64_t frame) = 0;
    Job job;
};

namespace {

const AVPixFmtDescriptor &describe(const Frames &f) {
    return *av_pix_fmt_desc_get(av_get_pix_fmt(f.format));
}

std::shared_ptr<uint8_t> allocate(size_t bytes) {
    return {static_cast<uint8_t *>(aligned_alloc(64, (bytes + 63) / 64 * 64)), free};
}

zimg_image_format zimg_format(const Frames &f) {
    const AVPixFmtDescriptor &d = describe(f);
    bool is_rgb = d.flags & AV_PIX_FMT_FLAG_RGB;
    zimg_image_format out;
    zimg_image_format_default(&out, ZIMG_API_VERSION);
    out.width = f.width;
    out.height = f.height;
    out.depth = d.comp[0].depth;
    out.pixel_type = out.depth == 8    ? ZIMG_PIXEL_BYTE
                     : out.depth == 32 ? ZIMG_PIXEL_FLOAT
                                       : ZIMG_PIXEL_WORD;
    out.subsample_w = d.log2_chroma_w;
    out.subsample_h = d.log2_chroma_h;
    out.color_family = is_rgb ? ZIMG_COLOR_RGB : ZIMG_COLOR_YUV;
    out.matrix_coefficients = is_rgb ? ZIMG_MATRIX_RGB : ZIMG_MATRIX_BT709;
    out.pixel_range = is_rgb ? ZIMG_RANGE_FULL : ZIMG_RANGE_LIMITED;
    return out;
}

struct Zimg : Peer {
    Zimg(const Job &j, bool avx512) : Peer(j) {
        zimg_image_format from = zimg_format(job.from);
        zimg_image_format to = zimg_format(job.to);
        from.active_region = {double(job.left), 0, double(job.columns), double(from.height)};
        zimg_graph_builder_params params;
        zimg_graph_builder_params_default(&params, ZIMG_API_VERSION);
        params.resample_filter = params.resample_filter_uv = ZIMG_RESIZE_BICUBIC;
        params.filter_param_a = params.filter_param_a_uv = 0;
        params.filter_param_b = params.filter_param_b_uv = 0.5;
        params.cpu_type = avx512 ? ZIMG_CPU_AUTO_64B : ZIMG_CPU_AUTO;
        graph = {zimg_filter_graph_build(&from, &to, &params), zimg_filter_graph_free};
        size_t bytes = 0;
        if (graph && zimg_filter_graph_get_tmp_size(graph.get(), &bytes) == 0)
            scratch = allocate(bytes + 1);
    }

    template <typename Buffer> static Buffer buffer(const Frames &f, int64_t frame) {
        Buffer out = {ZIMG_API_VERSION};
        for (int i = 0; i < 3; i++)
            out.plane[i] = {f.planes[i] + frame * f.frame_bytes, f.pitches[i], ZIMG_BUFFER_MAX};
        return out;
    }

    bool run(int64_t frame) override {
        auto from = buffer<zimg_image_buffer_const>(job.from, frame);
        auto to = buffer<zimg_image_buffer>(job.to, frame);
        return scratch && !zimg_filter_graph_process(graph.get(), &from, &to, scratch.get(),
                                                     nullptr, nullptr, nullptr, nullptr);
    }

    std::shared_ptr<zimg_filter_graph> graph;
    std::shared_ptr<uint8_t> scratch;
};

// Left to itself, zimg resizes in floats if it converts colour too. This resizes in integers first.
struct ZimgInTwo : Peer {
    ZimgInTwo(const Job &j, bool avx512) : Peer(j) {
        int64_t pitch = (2 * job.to.width + 63) / 64 * 64;
        int64_t plane = pitch * job.to.height;
        memory = allocate(3 * plane);
        uint8_t *at = memory.get();
        Frames between = {
            "yuv444p16le",        job.to.width, job.to.height, 0, {at, at + plane, at + 2 * plane},
            {pitch, pitch, pitch}};
        resize = std::make_unique<Zimg>(Job{job.from, between, job.left, job.columns}, avx512);
        convert = std::make_unique<Zimg>(Job{between, job.to, 0, job.to.width}, avx512);
    }

    bool run(int64_t frame) override { return resize->run(frame) && convert->run(frame); }

    std::shared_ptr<uint8_t> memory;
    std::unique_ptr<Zimg> resize;
    std::unique_ptr<Zimg> convert;
};

struct Swscale : Peer {
    Swscale(const Job &j, bool accurate) : Peer(j) {
        int flags = SWS_BICUBIC | (accurate ? SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT : 0);
        context = {sws_getContext(job.columns, job.from.height, av_get_pix_fmt(job.from.format),
                                  job.to.width, job.to.height, av_get_pix_fmt(job.to.format), flags,
                                  nullptr, nullptr, nullptr),
                   sws_freeContext};
    }

    bool run(int64_t frame) override {
        const AVPixFmtDescriptor &d = describe(job.from);
        const uint8_t *from[4] = {};
        uint8_t *to[4] = {};
        int from_pitches[4] = {};
        int to_pitches[4] = {};
        for (int i = 0; i < 3; i++) {
            int64_t left = (job.left >> (i ? d.log2_chroma_w : 0)) * d.comp[i].step;
            from[i] = job.from.planes[i] + frame * job.from.frame_bytes + left;
            to[i] = job.to.planes[i] + frame * job.to.frame_bytes;
            from_pitches[i] = job.from.pitches[i];
            to_pitches[i] = job.to.pitches[i];
        }
        return context &&
               sws_scale(context.get(), from, from_pitches, 0, job.from.height, to, to_pitches) > 0;
    }

    std::shared_ptr<SwsContext> context;
};

} // namespace

extern "C" {

Peer *open_zimg(const Job *job, int avx512) { return new Zimg(*job, avx512); }
Peer *open_zimg_in_two(const Job *job, int avx512) { return new ZimgInTwo(*job, avx512); }
Peer *open_swscale(const Job *job, int accurate) { return new Swscale(*job, accurate); }
void close_peer(Peer *peer) { delete peer; }

// Returns 0 if the peer cannot do the job.
int run_peer(Peer *peer, int frames) {
    for (int i = 0; i < frames; i++)
        if (!peer->run(i))
            return 0;
    return 1;
}
}
