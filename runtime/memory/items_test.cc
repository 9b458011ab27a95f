#include "bed.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <vp_abi/dlpack.h>

namespace {

using Items = Bed;

// The offset, in elements, of a tensor's i-th element in row-major order.
int64_t offset_of(const vp_view &view, int64_t i) {
    int64_t offset = 0;
    for (int32_t axis = view.ndim - 1; axis >= 0; i /= view.shape[axis--])
        offset += i % view.shape[axis] * view.strides[axis];
    return offset;
}

// Lays a shape out over `memory` with its axes in any order, gaps, and some running backwards.
vp_view scatter(const vp_view &shape, std::vector<uint8_t> &memory, std::mt19937 &random) {
    vp_view view = shape;
    std::vector<int32_t> axes(view.ndim);
    std::iota(axes.rbegin(), axes.rend(), 0);
    if (random() % 2)
        std::shuffle(axes.begin(), axes.end(), random);
    int64_t stride = 1;
    int64_t start = 0;
    for (int32_t axis : axes) {
        stride += random() % 3 == 0;
        bool is_backwards = random() % 4 == 0;
        view.strides[axis] = is_backwards ? -stride : stride;
        start += is_backwards ? stride * (view.shape[axis] - 1) : 0;
        stride *= view.shape[axis];
    }
    memory.resize(stride * vp_dtype_bytes(view.dtype));
    std::generate(memory.begin(), memory.end(), std::ref(random));
    view.data = memory.data() + start * vp_dtype_bytes(view.dtype);
    return view;
}

TEST_F(Items, ACopyMayOverlap) {
    Numbers numbers = {1, 2, 3, 4};
    int64_t length = 4;
    vp_view view = vp_tensor_view(VP_I64, 1, &length);
    view.data = numbers.data();
    vp_item *whole = nullptr, *reversed = nullptr;
    ASSERT_OK(vp_item_wrap(runtime(), &view, nullptr, nullptr, VP_NO_STREAM, &whole, &err));
    view.data = &numbers.back();
    view.strides[0] = -1;
    ASSERT_OK(vp_item_slice(keep(whole), &view, &reversed, &err));
    ASSERT_OK(vp_item_copy(whole, keep(reversed), VP_NO_STREAM, &err));
    EXPECT_EQ(numbers, (Numbers{4, 3, 2, 1}));
}

// The pool's memory is in the heap, which lies between the statics and the stack.
TEST_F(Items, PlanesMayLieFarApart) {
    static uint8_t luma[4] = {1, 2, 3, 4};
    uint8_t chroma[2] = {5, 6};
    vp_view view = vp_picture_view(VP_NV12, 2, 2);
    view.planes[0] = luma;
    view.planes[1] = chroma;
    view.pitches[0] = view.pitches[1] = 2;
    vp_item *scattered = nullptr, *dense = nullptr;
    ASSERT_OK(vp_item_wrap(runtime(), &view, nullptr, nullptr, VP_NO_STREAM, &scattered, &err));
    ASSERT_OK(vp_item_clone(keep(scattered), VP_CPU, VP_NO_STREAM, &dense, &err));
    chroma[1] = 0;
    ASSERT_OK(vp_item_copy(scattered, keep(dense), VP_NO_STREAM, &err));
    EXPECT_EQ(chroma[1], 6);
    vp_memory_stats stats{sizeof stats};
    ASSERT_OK(vp_memory_get_stats(runtime(), VP_CPU, &stats, &err));
    EXPECT_EQ(stats.idle, 0) << "the copy went through a clone";
}

TEST_F(Items, CopiesAgreeWithAPlainLoopForAnyStrides) {
    std::mt19937 random(1);
    for (int trial = 0; trial < 2000; trial++) {
        int64_t shape[VP_MAX_DIMS];
        std::generate_n(shape, VP_MAX_DIMS, [&] { return 1 + random() % 3; });
        vp_view like = vp_tensor_view(VP_DTYPE(1, 8 << random() % 4), random() % 9, shape);
        std::vector<uint8_t> source;
        std::vector<uint8_t> target;
        vp_view from = scatter(like, source, random);
        vp_view to = scatter(like, target, random);
        std::vector<uint8_t> expected = target;
        int64_t bytes = vp_dtype_bytes(like.dtype);
        int64_t start = static_cast<uint8_t *>(to.data) - target.data();
        for (int64_t i = 0; i < vp_elements(&like); i++)
            std::memcpy(&expected[start + offset_of(to, i) * bytes],
                        static_cast<uint8_t *>(from.data) + offset_of(from, i) * bytes, bytes);

        vp_item *a;
        vp_item *b;
        ASSERT_OK(vp_item_wrap(runtime(), &from, nullptr, nullptr, VP_NO_STREAM, &a, &err));
        ASSERT_OK(vp_item_wrap(runtime(), &to, nullptr, nullptr, VP_NO_STREAM, &b, &err));
        ASSERT_OK(vp_item_copy(keep(b), keep(a), VP_NO_STREAM, &err));
        ASSERT_EQ(target, expected) << "trial " << trial;
    }
}

TEST_F(Items, APitchedPictureIsExportedAsItsPlanesBackToBack) {
    uint8_t luma[] = {1, 2, 0, 3, 4, 0};
    uint8_t chroma[] = {5, 6};
    vp_view view = vp_picture_view(VP_NV12, 2, 2);
    view.planes[0] = luma;
    view.planes[1] = chroma;
    view.pitches[0] = view.pitches[1] = 3;
    vp_item *picture;
    DLManagedTensorVersioned *out;
    ASSERT_OK(vp_item_wrap(runtime(), &view, nullptr, nullptr, VP_NO_STREAM, &picture, &err));
    ASSERT_OK(vp_dlpack_export(keep(picture), VP_NO_STREAM, &out, &err));
    const DLTensor &tensor = out->dl_tensor;
    EXPECT_EQ(Numbers(tensor.shape, tensor.shape + tensor.ndim), (Numbers{3, 2}));
    EXPECT_EQ(std::memcmp(tensor.data, "\1\2\3\4\5\6", 6), 0);
    EXPECT_EQ(out->flags, DLPACK_FLAG_BITMASK_IS_COPIED);
    out->deleter(out);
}

TEST_F(Items, DlpackSharesMemoryAndRunsTheDeleterOnceInsideAHostCall) {
    int64_t data[] = {7, 8, 9};
    int64_t length = 2;
    int deleted = 0;
    DLManagedTensorVersioned theirs{{1, 0}, &deleted};
    theirs.deleter = [](DLManagedTensorVersioned *self) {
        ++*static_cast<int *>(self->manager_ctx);
    };
    theirs.dl_tensor = {data, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, &length, nullptr, 8};
    vp_item *item;
    DLManagedTensor *ours;
    ASSERT_OK(vp_dlpack_import(runtime(), &theirs, VP_NO_STREAM, &item, &err));
    ASSERT_OK(vp_dlpack_export_legacy(item, VP_NO_STREAM, &ours, &err));
    EXPECT_EQ(ours->dl_tensor.data, data + 1);
    vp_item_release(item);
    ours->deleter(ours);
    EXPECT_EQ(deleted, 0);
    vp_memory_collect(runtime(), 0);
    EXPECT_EQ(deleted, 1);

    theirs.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    ASSERT_OK(vp_dlpack_import(runtime(), &theirs, VP_NO_STREAM, &item, &err));
    EXPECT_FAILS(vp_item_take(item, VP_WRITE, VP_NO_STREAM, &err), VP_ERR_USAGE, "read-only");
    ASSERT_OK(vp_dlpack_export_legacy(item, VP_NO_STREAM, &ours, &err));
    EXPECT_NE(ours->dl_tensor.data, data + 1);
    ours->deleter(ours);
    vp_item_release(item);
    EXPECT_EQ(deleted, 2);

    length = -1;
    EXPECT_FAILS(vp_dlpack_import(runtime(), &theirs, VP_NO_STREAM, &item, &err), VP_ERR_USAGE,
                 "negative size");
    theirs.version.major = 2;
    EXPECT_FAILS(vp_dlpack_import(runtime(), &theirs, VP_NO_STREAM, &item, &err), VP_ERR_USAGE,
                 "version 2");
    EXPECT_EQ(deleted, 4);
}

TEST_F(Items, MixedShapesCannotBeStacked) {
    vp_view like = vp_bytes_view(3);
    vp_item *pair[] = {number(1), nullptr};
    ASSERT_OK(vp_item_create(runtime(), &like, VP_CPU, &pair[1], &err));
    keep(pair[1]);
    vp_item *whole;
    EXPECT_FAILS(vp_item_stack(pair, 2, VP_NO_STREAM, &whole, &err), VP_ERR_USAGE,
                 "item 1 is 3 bytes");
}

TEST_F(Items, TheHostsAllocatorIsUsedOncePerSizeAndGetsAllBackOnATrim) {
    struct Tally {
        int64_t calls, bytes;
    };
    static Tally tally;
    tally = {};
    runtime_config.host_cap = 1 << 20;
    runtime_config.allocate = [](void *, int32_t, int64_t bytes) {
        tally = {tally.calls + 1, tally.bytes + bytes};
        return std::aligned_alloc(64, bytes);
    };
    runtime_config.deallocate = [](void *, int32_t, void *memory, int64_t bytes) {
        tally.bytes -= bytes;
        std::free(memory);
    };
    auto cycle = [&](int64_t bytes) {
        vp_view like = vp_bytes_view(bytes);
        vp_item *item;
        VP_TRY(vp_item_create(runtime(), &like, VP_CPU, &item, &err));
        std::memset(vp_item_view(item)->data, 1, bytes);
        vp_item_release(item);
        return VP_OK;
    };
    for (int i = 0; i < 100; i++)
        ASSERT_OK(cycle(1000 + i % 3));
    EXPECT_EQ(tally.calls, 1);
    for (int64_t bytes = 1; bytes <= 1 << 20; bytes += bytes / 7 + 1) {
        ASSERT_OK(cycle(bytes));
        ASSERT_LE(tally.bytes, runtime_config.host_cap);
    }
    EXPECT_FAILS(cycle((1 << 20) + 1), VP_ERR_MEMORY, "the cap of 1.0 MiB on the host");
    vp_memory_collect(runtime(), VP_COLLECT_TRIM);
    EXPECT_EQ(tally.bytes, 0);
}

TEST_F(Items, SlicesStayInsideAndHaveTheirOwnProperties) {
    vp_item *item = number(5);
    vp_item *slice;
    vp_value first = vp_int("n", 1);
    vp_value second = vp_int("n", 2);
    ASSERT_OK(vp_item_set_prop(item, &first, &err));
    ASSERT_OK(vp_item_slice(item, nullptr, &slice, &err));
    ASSERT_OK(vp_item_set_prop(keep(slice), &second, &err));
    EXPECT_EQ(vp_item_prop(item, "n")->i, 1);
    EXPECT_EQ(vp_item_prop_at(slice, 0)->i, 2);
    EXPECT_EQ(vp_item_prop_at(slice, 1), nullptr);
    vp_view part = vp_bytes_view(9);
    part.data = vp_item_view(item)->data;
    EXPECT_FAILS(vp_item_slice(item, &part, &slice, &err), VP_ERR_USAGE, "outside");
}

TEST(Names, AreFFmpegsAndNumPys) {
    EXPECT_EQ(vp_format_from_name("p010le"), VP_P010);
    EXPECT_STREQ(vp_format_name(vp_format_from_name("yuv422p10")), "yuv422p10le");
    EXPECT_EQ(vp_format_from_name("yuv420"), 0U);
    EXPECT_EQ(vp_dtype_from_name("bfloat16"), VP_BF16);
    EXPECT_STREQ(vp_dtype_name(12345), "unknown");
}

} // namespace
