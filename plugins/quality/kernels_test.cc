// Holds the vector and CUDA kernels to the plain ones, on awkward sizes, layouts and content.
#include "cpu/cpu.h"
#include "cuda/cuda.h"

#include <cstdlib>
#include <cstring>
#include <functional>
#include <gtest/gtest.h>
#include <memory>
#include <random>
#include <vector>

namespace {

struct shape {
    int width, height, depth, step;
};

enum content { NOISE, SMOOTH, EXTREMES, CONTENTS };

// A plane with nothing after its last sample, so that a sanitizer sees any read past it.
struct picture {
    std::vector<uint8_t> bytes;
    plane_view view;

    picture(shape s, content kind, unsigned seed) {
        uint8_t size = s.depth > 8 ? 2 : 1;
        int64_t row = ((s.width - 1) * s.step + 1) * size;
        bytes.resize((row + 6) * (s.height - 1) + row);
        view = {bytes.data(),          row + 6,         s.width, s.height, size, (uint8_t)s.step,
                uint8_t(16 - s.depth), (uint8_t)s.depth};
        std::minstd_rand random(seed);
        int top = (1 << s.depth) - 1;
        for (int i = 0; i < s.width * s.height; i++) {
            int x = i % s.width;
            int y = i / s.width;
            int value = (int)(random() >> 8) & top;
            if (kind == SMOOTH)
                value = (int)(top * (0.5 + 0.4 * sin(x * y / 900.0))) + value / 64;
            if (kind == EXTREMES)
                value = (x / 7 + y / 5 + seed) % 2 ? top : 0;
            memcpy(&bytes[y * view.pitch + x * s.step * size], &value, size);
        }
    }
};

using measurer = std::function<void(std::vector<task> &)>;

measurer on_cpu(cpu_kernel *kernel) {
    return [kernel](std::vector<task> &tasks) {
        for (task &t : tasks) {
            arena scratch = {};
            kernel(&t, &scratch);
            std::unique_ptr<void, decltype(&free)> memory(aligned_alloc(64, scratch.wanted), free);
            memset(memory.get(), 0xff, scratch.wanted); // NaN, if a kernel reads it
            scratch = {static_cast<uint8_t *>(memory.get()), scratch.wanted, 0};
            kernel(&t, &scratch);
        }
    };
}

void expect_same_sums(const task &got, const task &wanted) {
    int quotients = wanted.metric == ADM ? SCALES * BANDS : wanted.metric == VIF ? SCALES : 1;
    double tolerance = wanted.metric == SSIM ? 1e-10 : wanted.limits.count ? 2e-5 : 0;
    for (int at = 0; at < quotients * QUOTIENT; at += QUOTIENT)
        for (int side = 0; side <= wanted.limits.count; side++)
            EXPECT_NEAR(got.sums[at + side], wanted.sums[at + side],
                        tolerance * (fabs(wanted.sums[at]) + fabs(wanted.sums[at + side])))
                << "metric " << wanted.metric << ", sum " << at + side;
}

void expect_as_plain(const measurer &measure) {
    const gain_limits limits = {3, {100, 1, 1.25F}};
    for (shape s : {shape{33, 33, 8, 1},
                    {66, 34, 10, 1},
                    {193, 47, 12, 2},
                    {223, 36, 8, 2},
                    {35, 161, 16, 1},
                    {401, 385, 8, 1}}) {
        SCOPED_TRACE(testing::Message() << s.width << "x" << s.height);
        std::vector<picture> pictures;
        pictures.reserve(2 * CONTENTS);
        std::vector<task> wanted;
        for (int kind = 0; kind < (s.width > 400 ? 1 : CONTENTS); kind++) {
            plane_view x = pictures.emplace_back(s, content(kind), 1).view;
            plane_view y = pictures.emplace_back(s, content(kind), 2).view;
            for (metric_id m : {PSNR, SSIM, VIF, ADM, MOTION})
                wanted.push_back({m, x, y, m == VIF || m == ADM ? limits : gain_limits{}});
        }
        std::vector<task> got = wanted;
        on_cpu(measure_plain)(wanted);
        measure(got);
        for (size_t i = 0; i < got.size(); i++)
            expect_same_sums(got[i], wanted[i]);
    }
}

#ifdef __x86_64__
TEST(QualityKernels, Avx2MatchesPlain) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        GTEST_SKIP() << "no AVX2";
    expect_as_plain(on_cpu(measure_avx2));
}

TEST(QualityKernels, Avx512MatchesPlain) {
    if (!__builtin_cpu_supports("avx512vnni"))
        GTEST_SKIP() << "no AVX-512 with VNNI";
    expect_as_plain(on_cpu(measure_avx512));
}
#endif

TEST(QualityKernels, EmulatedCudaMatchesPlain) {
    expect_as_plain([](std::vector<task> &tasks) {
        const int32_t kinds = MOTION + 1;
        task_table table = {tasks.data(), (int64_t)tasks.size() / kinds, kinds};
        ASSERT_EQ(measure_on_cuda(nullptr, &table), VP_OK);
    });
}

} // namespace
