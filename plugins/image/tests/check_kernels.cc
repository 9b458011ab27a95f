// Holds each SIMD and CUDA variant of the kernels to the plain C one.
//
//     image_check_kernels [--seed N] [--cases N] [--only VARIANT]
//
// A case is a random operator on a batch of random pictures, from 1x1 to 8K, whose planes have
// random pitches and alignments and touch a guard page, as do the results.
#include "host.hh"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <deque>
#include <random>

namespace {

const Variant plain = {"none", VP_CPU};
const uint8_t canary = 0xa5;

const std::vector<std::string> formats = {
    "yuv420p", "nv12",     "rgb24",       "yuv420p10le", "p010le", "yuv422p", "yuv444p",
    "yuv411p", "yuv440p",  "yuv444p16le", "yuv422p12le", "nv24",   "gray",    "gray10le",
    "gbrp",    "gbrp12le", "bgr24",       "rgba",        "bgra",   "rgb48le", "rgba64le"};

class Dice {
public:
    explicit Dice(uint64_t seed) : is_tidy(seed % 3 == 1), engine_(seed) {}
    int32_t below(int32_t limit) { return static_cast<int32_t>(engine_() % limit); }
    bool one_in(int32_t n) { return below(n) == 0; }
    std::string pick(const std::vector<std::string> &from) { return from[engine_() % from.size()]; }
    // From 1 to `most`, with every order of magnitude as likely as the next.
    int32_t side(int32_t most) {
        return static_cast<int32_t>(std::pow(most + 1, below(1000) / 1000.0));
    }
    int32_t width(int32_t most) { return is_tidy ? (side(most) + 7) / 8 * 8 : side(most); }
    std::string size(int32_t most) {
        int32_t height = side(most);
        return std::to_string(height) + "," + std::to_string(width(most));
    }
    void fill(uint8_t *from, const uint8_t *to, uint64_t mask) {
        for (; from < to; from += sizeof mask) {
            uint64_t noise = engine_() & mask;
            memcpy(from, &noise, std::min<size_t>(sizeof noise, to - from));
        }
    }

    // CUDA has faster ways for aligned rows and results, which chance would seldom give.
    const bool is_tidy;

private:
    std::mt19937_64 engine_;
};

std::string random_operator(Dice &dice) {
    std::string filter = " filter=" + dice.pick({"nearest", "bilinear", "bicubic", "lanczos"});
    filter += dice.one_in(5) ? " antialias=false" : "";
    switch (dice.below(6)) {
    case 0:
        return "image.convert format=" + dice.pick(formats);
    case 1:
    case 2:
        return "image.resize size=" + dice.size(dice.one_in(8) ? 1500 : 300) + filter;
    default:
        std::string words = "image.preprocess seed=0 flip=0.5 size=" + dice.size(400) + filter;
        words += dice.pick(
            {" fit=crop", " fit=stretch", " fit=letterbox fill=9,99,199", " random_area=0.1,1"});
        words += dice.pick({" layout=chw", " layout=hwc channels=bgr"});
        return words + " dtype=" + dice.pick({"uint8", "float32", "float16", "bfloat16"});
    }
}

// Memory, and the pictures or tensors that lie in it.
struct Batch {
    std::deque<Guarded> memory;
    std::vector<vp_view> views;

    std::vector<Item> wrap(vp_runtime *runtime, int32_t device) const {
        std::vector<Item> items;
        for (vp_view view : views) {
            view.device = device;
            vp_item *item = nullptr;
            must(vp_item_wrap(runtime, &view, nullptr, nullptr, VP_NO_STREAM, &item, &error));
            items.push_back(own(item));
        }
        return items;
    }
};

void add_picture(Batch &batch, Dice &dice, int32_t width, int32_t height) {
    vp_view view = vp_picture_view(vp_format_from_name(dice.pick(formats).c_str()), width, height);
    view.matrix = std::vector<uint8_t>{0, VP_MATRIX_BT709, VP_MATRIX_BT2020}[dice.below(3)];
    view.range = dice.below(3);
    view.siting = dice.below(VP_SITING_BOTTOM_RIGHT + 1);
    if (!dice.is_tidy && dice.one_in(6))
        view.transfer = dice.one_in(2) ? VP_TRANSFER_PQ : VP_TRANSFER_HLG;
    int32_t sample = vp_sample_bytes(view.format);
    // Some pictures have samples past their depth, as a damaged file's may be.
    uint64_t mask = (1U << vp_format_depth(view.format)) - 1;
    if (sample == 1 || view.format & VP_FORMAT_HIGH_BITS || dice.one_in(4))
        mask = 0xffff;
    bool is_aligned = dice.is_tidy || dice.one_in(2);
    for (int32_t plane = 0; plane < vp_plane_count(view.format); plane++) {
        int64_t row = vp_plane_row_bytes(&view, plane);
        int64_t pitch =
            is_aligned ? (row + 63) / 64 * 64 : row + sample * dice.below(2) * dice.below(40);
        int64_t bytes = pitch * (vp_plane_height(&view, plane) - 1) + row;
        size_t gap = is_aligned || dice.one_in(2) ? 0 : sample * dice.below(32);
        const Guarded &g = batch.memory.emplace_back(bytes, gap, is_aligned || dice.one_in(3));
        dice.fill(g.data(), g.data() + bytes, mask * 0x0001000100010001);
        view.planes[plane] = g.data();
        view.pitches[plane] = pitch;
    }
    batch.views.push_back(view);
}

// The runs of bytes that a dense result consists of.
std::vector<std::pair<uint8_t *, int64_t>> parts_of(const vp_view &view) {
    if (view.kind == VP_TENSOR)
        return {
            {static_cast<uint8_t *>(view.data), vp_elements(&view) * vp_dtype_bytes(view.dtype)}};
    std::vector<std::pair<uint8_t *, int64_t>> parts(vp_plane_count(view.format));
    for (int32_t i = 0; i < vp_plane_count(view.format); i++)
        parts[i] = {static_cast<uint8_t *>(view.planes[i]),
                    view.pitches[i] * vp_plane_height(&view, i)};
    return parts;
}

void add_result(Batch &batch, Dice &dice, vp_view like) {
    like.item = nullptr;
    auto parts = parts_of(like);
    for (size_t i = 0; i < parts.size(); i++) {
        const Guarded &g = batch.memory.emplace_back(parts[i].second, 0, dice.one_in(2));
        std::fill(g.begin(), g.end(), canary);
        (like.kind == VP_TENSOR ? like.data : like.planes[i]) = g.data();
    }
    batch.views.push_back(like);
}

// Element `i` of a result, in levels. Floats are not normalised here, so they run from 0 to 1.
double level_at(const vp_view &view, const uint8_t *data, int64_t i, int64_t bytes) {
    uint32_t bits = 0;
    memcpy(&bits, data + i * bytes, bytes);
    if (view.kind == VP_PICTURE && view.format & VP_FORMAT_HIGH_BITS)
        return std::ldexp(bits, vp_format_depth(view.format) - 16);
    // Dividing by a small alpha magnifies the last bits of a float, so these count in 8-bit levels.
    if (view.kind == VP_PICTURE && vp_plane_channels(view.format, 0) == 4 && bytes == 2)
        return bits / 257.0;
    if (view.kind == VP_PICTURE || view.dtype == VP_U8)
        return bits;
    if (view.dtype == VP_F16)
        return std::round(255 * std::ldexp(1024 + bits % 1024, static_cast<int>(bits >> 10) - 25));
    bits <<= view.dtype == VP_BF16 ? 16 : 0;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return std::round(255 * value);
}

// Resampling is exact, so only the floats of the matrix can differ: by one level, and seldom.
void compare(const vp_view &expected, const vp_view &got) {
    bool is_picture = got.kind == VP_PICTURE;
    int64_t bytes = is_picture ? vp_sample_bytes(got.format) : vp_dtype_bytes(got.dtype);
    auto wanted = parts_of(expected);
    auto found = parts_of(got);
    for (size_t part = 0; part < wanted.size(); part++) {
        int64_t count = wanted[part].second / bytes;
        int64_t differing = 0;
        for (int64_t i = 0; i < count * bytes; i++) {
            if (wanted[part].first[i] == found[part].first[i])
                continue;
            double a = level_at(expected, wanted[part].first, i / bytes, bytes);
            double b = level_at(got, found[part].first, i / bytes, bytes);
            if (!(std::abs(a - b) <= 1) || ++differing > 20 + count / 20)
                throw std::runtime_error("element " + std::to_string(i / bytes) + " of part " +
                                         std::to_string(part) + " is " + std::to_string(b) +
                                         ", not " + std::to_string(a) + ", after " +
                                         std::to_string(differing) + " near misses");
        }
    }
}

void check_variant(vp_runtime *runtime, const std::string &words, Variant variant, const Batch &in,
                   const std::vector<Item> &expected, Dice &dice) {
    Batch out;
    for (const Item &item : expected)
        add_result(out, dice, finished(item));
    auto on_gpu = [&](void (Guarded::*action)() const) {
        for (const Batch *batch : {&in, static_cast<const Batch *>(&out)})
            for (const Guarded &g : batch->memory)
                if (variant.device != VP_CPU)
                    (g.*action)();
    };
    on_gpu(&Guarded::pin);
    Operator op = make_operator(runtime, words, variant);
    for (const Item &item :
         call(op, in.wrap(runtime, variant.device), out.wrap(runtime, variant.device)))
        finished(item);
    on_gpu(&Guarded::unpin);

    for (size_t i = 0; i < expected.size(); i++) {
        compare(finished(expected[i]), out.views[i]);
        for (auto [data, bytes] : parts_of(out.views[i]))
            memset(data, canary, bytes);
    }
    for (const Guarded &g : out.memory)
        if (std::count(g.begin(), g.end(), canary) != g.end() - g.begin())
            throw std::runtime_error("bytes beside a result were overwritten");
}

// Returns how many variants failed.
int check_case(vp_runtime *runtime, const std::vector<Variant> &variants, uint64_t seed) {
    Dice dice(seed);
    std::string words = random_operator(dice);
    if (seed % 128 == 100) // floats that are written past the caches, from aligned rows and others
        words = "image.preprocess size=700,1032 layout=" + dice.pick({"chw", "hwc"});
    Batch in;
    if (seed % 256 == 255)
        add_picture(in, dice, 7680, 4320);
    for (int32_t rows = seed % 64 == 63 ? 70 : 1 + dice.below(4); rows > 0; rows--) {
        int32_t width = dice.width(seed % 64 == 63 ? 100 : 8192);
        add_picture(in, dice, width, dice.side(std::min(4320, 500000 / width)));
    }
    auto expected = call(make_operator(runtime, words, plain), in.wrap(runtime, VP_CPU));
    int failures = 0;
    for (Variant variant : variants) {
        try {
            check_variant(runtime, words, variant, in, expected, dice);
        } catch (const std::runtime_error &e) {
            printf("FAILED %s, --seed %lu --cases 1: %s: %s; inputs", variant.name, seed,
                   words.c_str(), e.what());
            for (const vp_view &v : in.views)
                printf(" %s:%dx%d", vp_format_name(v.format), v.width, v.height);
            printf("\n");
            failures++;
        }
    }
    return failures;
}

std::vector<Variant> find_variants() {
    std::vector<Variant> variants = {plain};
    vp_device_info info = {sizeof info};
    must(vp_device_describe(VP_CPU, &info, &error));
    if (info.capability >= VP_SIMD_AVX2)
        variants.push_back({"avx2", VP_CPU});
    if (info.capability >= VP_SIMD_AVX512)
        variants.push_back({"avx512", VP_CPU});
    if (!HAS_CUDA_KERNELS)
        snprintf(error.message, sizeof error.message, "built without nvcc");
    if (HAS_CUDA_KERNELS && vp_device_describe(VP_CUDA(0), &info, &error) == VP_OK) {
        void *context = nullptr;
        call_driver("cuDevicePrimaryCtxRetain", &context, 0);
        call_driver("cuCtxSetCurrent", context);
        variants.push_back({"cuda", VP_CUDA(0)});
    } else if (const char *required = getenv("VP_REQUIRE_GPU"); required && *required == '1') {
        throw std::runtime_error(error.message);
    } else {
        fprintf(stderr, "skipping cuda: %s\n", error.message);
    }
    return variants;
}

int run(const std::vector<std::string> &words) {
    auto option = [&](const char *name, const char *fallback) {
        auto at = std::find(words.begin(), words.end(), name);
        return at != words.end() && at + 1 != words.end() ? at[1] : fallback;
    };
    vp_runtime *made = nullptr;
    must(vp_runtime_create(nullptr, &made, &error));
    std::shared_ptr<vp_runtime> runtime(made, vp_runtime_destroy);
    std::vector<Variant> variants;
    for (Variant variant : find_variants())
        if (option("--only", variant.name) == variant.name)
            variants.push_back(variant);
    if (variants.empty())
        throw std::runtime_error("this machine does not have that variant");
    uint64_t seed = std::stoull(option("--seed", "0"));
    uint64_t cases = std::stoull(option("--cases", "1000"));
    int failures = 0;
    for (uint64_t i = 0; i < cases && failures < 10; i++)
        failures += check_case(made, variants, seed + i);
    for (Variant variant : variants)
        printf("%s, ", variant.name);
    printf("%lu cases: %d failures\n", cases, failures);
    return failures > 0;
}

} // namespace

int main(int argc, char **argv) {
    try {
        return run({argv + 1, argv + argc});
    } catch (const std::exception &e) {
        fprintf(stderr, "%s\n", e.what());
        return 1;
    }
}
