// Code that looks right: it works, or is refused with the remedy.
#include "bed.h"

#include <vp_abi/dlpack.h>

namespace {

using Mistakes = Bed;

vp_status pass_on(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++)
        VP_TRY(vp->emit(call, 0, row, vp->input(call, 0, row)->item, nullptr));
    return VP_OK;
}

TEST_F(Mistakes, APortWithOnlyAnElementTypeTakesNoPicture) {
    define("floats", 1, 1, 0, pass_on).inputs[0].dtype = VP_F32;
    vp_view like = vp_picture_view(VP_GRAY, 2, 2);
    vp_item *picture = nullptr, *out = nullptr;
    ASSERT_OK(vp_item_create(runtime(), &like, VP_CPU, &picture, &err));
    EXPECT_EQ(vp_elements(vp_item_view(keep(picture))), 0);
    EXPECT_FAILS(vp_op_call(op("t.floats"), 1, &picture, &out, VP_NO_STREAM, &err), VP_ERR_USAGE,
                 "must be a tensor of float32");
}

TEST_F(Mistakes, ForgottenStridesAreRefusedAndABroadcastIsReadOnly) {
    int64_t numbers[3] = {1, 2, 3}, shape = 3, stride = 0;
    vp_view view = vp_tensor_view(VP_I64, 1, &shape);
    view.data = numbers;
    view.strides[0] = 0;
    vp_item *item = nullptr;
    EXPECT_FAILS(vp_item_wrap(runtime(), &view, nullptr, nullptr, VP_NO_STREAM, &item, &err),
                 VP_ERR_USAGE, "set the strides");

    DLManagedTensor tensor = {{numbers, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, &shape, &stride}};
    ASSERT_OK(vp_dlpack_import_legacy(runtime(), &tensor, VP_NO_STREAM, &item, &err));
    EXPECT_FAILS(vp_item_take(item, VP_WRITE, VP_NO_STREAM, &err), VP_ERR_USAGE, "read-only");
    vp_item_release(item);
}

TEST_F(Mistakes, AWholeNumberReadsAsAFloatToo) {
    vp_item *item = number(0);
    vp_value index = vp_int("index", 7);
    ASSERT_OK(vp_item_set_prop(item, &index, &err));
    EXPECT_EQ(vp_item_prop(item, "index")->f, 7);
    EXPECT_EQ(vp_number_or(vp_item_prop(item, "time"), -1), -1);
    EXPECT_STREQ(vp_string_or(vp_item_prop(item, "index"), "none"), "none");
}

TEST_F(Mistakes, AnUnsetSizeOrLinkAndUnknownFlagsAreRefused) {
    define("alloc", 1, 0, 0, [](vp_call *call, const vp_args *) {
        const vp_view *out = nullptr;
        return vp->alloc(call, vp->input(call, 0, 0), 64, &out);
    });
    vp_memory_stats stats{};
    EXPECT_FAILS(vp_memory_get_stats(runtime(), VP_CPU, &stats, &err), VP_ERR_USAGE, "sizeof");
    vp_item *item = number(1);
    EXPECT_FAILS(vp_op_call(op("t.alloc"), 1, &item, nullptr, VP_NO_STREAM, &err), VP_ERR_PLUGIN,
                 "flags 0x40");
    vp_view like = vp_bytes_view(1);
    like.flags = 64;
    vp_item *made = nullptr;
    EXPECT_FAILS(vp_item_create(runtime(), &like, VP_CPU, &made, &err), VP_ERR_USAGE, "flags 0x40");

    vp_link x = input("x");
    EXPECT_FAILS(vp_graph_output(graph(), "y", vp_link{}, &err), VP_ERR_USAGE, "not a link");
    start({x});
    EXPECT_FAILS(vp_pipeline_feed(pipe, "x", &item, 1, 64, VP_FOREVER, VP_NO_STREAM, &err),
                 VP_ERR_USAGE, "flags 0x40");
}

TEST_F(Mistakes, VpSimdLowersTheLevelAndAMisspeltOneIsRefused) {
    int32_t seen = -1;
    define("look", 1, 0, 0, [&](vp_call *, const vp_args *args) {
        seen = args->simd;
        return VP_OK;
    });
    vp_item *item = number(1);
    vp_device_info cpu{sizeof cpu};
    unsetenv("VP_SIMD");
    ASSERT_OK(vp_device_describe(VP_CPU, &cpu, &err));
    for (auto [name, level] :
         {std::pair{"none", VP_SIMD_NONE}, {"avx2", VP_SIMD_AVX2}, {"avx512", VP_SIMD_AVX512}}) {
        setenv("VP_SIMD", name, 1);
        ASSERT_OK(vp_op_call(op("t.look"), 1, &item, nullptr, VP_NO_STREAM, &err));
        EXPECT_EQ(seen, std::min(level, cpu.capability)) << name;
    }
    setenv("VP_SIMD", "avx", 1);
    vp_op *refused = nullptr;
    EXPECT_FAILS(vp_op_create(runtime(), "t.look", nullptr, 0, VP_CPU, &refused, &err),
                 VP_ERR_USAGE, "not 'avx'");
    unsetenv("VP_SIMD");
}

} // namespace
