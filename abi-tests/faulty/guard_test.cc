// VP_DEBUG inside an ordinary host: it names a faulty operator, and lets unusual but legal code be.
#include <vp_abi/host.h>
#include <vp_abi/plugin.hpp>

#include <gtest/gtest.h>

#include <functional>
#include <mutex>
#include <thread>

namespace {

using testing::IsSubstring;

std::function<vp_status(vpp::Call &)> script;

struct Scripted {
    vp_status run(vpp::Call &call) const { return script(call); }
};

void describe(vpp::Plugin &plugin) {
    plugin.name = "test";
    vpp::Operator &op = plugin.add<Scripted>("op", "");
    op.input("x", "");
    op.output("y", "");
}

vp_status pass_on(vpp::Call &call) {
    call.emit(0, 0, call.input(0, 0));
    return VP_OK;
}

class Guards : public testing::Test {
protected:
    void SetUp() override {
        setenv("VP_DEBUG", "1", 1);
        vp_runtime_config config = {sizeof config};
        config.user = this;
        config.log = [](void *user, int32_t level, const char *message) {
            auto *self = static_cast<Guards *>(user);
            const std::lock_guard<std::mutex> hold(self->lock);
            if (level == VP_LOG_WARNING)
                self->warnings += message;
        };
        ASSERT_EQ(vp_runtime_create(&config, &runtime, &err), VP_OK);
        ASSERT_EQ(vp_plugin_add(runtime, vp_plugin_entry, nullptr, &err), VP_OK);
    }

    void TearDown() override {
        vp_item_release(result);
        vp_runtime_destroy(runtime);
    }

    // Creates an operator, calls it on three floats, and destroys it.
    vp_status call(const char *name = "test.op") {
        const int64_t length = 3;
        vp_view view = vp_tensor_view(VP_F32, 1, &length);
        view.data = numbers;
        vp_op *op;
        vp_item *in;
        VP_TRY(vp_op_create(runtime, name, nullptr, 0, VP_CPU, &op, &err));
        VP_TRY(vp_item_wrap(runtime, &view, nullptr, nullptr, VP_NO_STREAM, &in, &err));
        const vp_status status = vp_op_call(op, 1, &in, &result, VP_NO_STREAM, &err);
        vp_item_release(in);
        vp_op_destroy(op);
        return status;
    }

    vp_status call_faulty(const std::string &fault) {
        VP_TRY(
            vp_plugin_load(runtime, (FAULTY_FOLDER "/lib" + fault + ".so").c_str(), nullptr, &err));
        return call("faulty.copy");
    }

    float numbers[3] = {1, 2, 3};
    vp_runtime *runtime = nullptr;
    vp_item *result = nullptr;
    vp_error err = {};
    std::mutex lock;
    std::string warnings;
};

TEST_F(Guards, AMisusedItemFailsTheCallAndNamesTheOperator) {
    EXPECT_EQ(call_faulty("over_release"), VP_ERR_PLUGIN);
    EXPECT_PRED_FORMAT2(IsSubstring, "faulty.copy: gave vp->release an item that", err.message);
    EXPECT_EQ(warnings, "");
}

TEST_F(Guards, AnOverrunNeverReachesTheHostsOwnOutput) {
    float memory[4] = {0, 0, 0, 7};
    const int64_t length = 3;
    vp_view view = vp_tensor_view(VP_F32, 1, &length);
    view.data = memory;
    ASSERT_EQ(vp_item_wrap(runtime, &view, nullptr, nullptr, VP_NO_STREAM, &result, &err), VP_OK);
    EXPECT_EQ(call_faulty("overrun"), VP_ERR_PLUGIN);
    EXPECT_EQ(memory[3], 7);
}

TEST_F(Guards, ALeakIsAWarningThatNamesTheOperator) {
    vpp::Item leaked;
    script = [&](vpp::Call &call) {
        leaked = vpp::Item(call.input(0, 0));
        return pass_on(call);
    };
    EXPECT_EQ(call(), VP_OK);
    EXPECT_PRED_FORMAT2(IsSubstring, "test.op: ended with 1 item still retained", warnings);
}

TEST_F(Guards, AFinishedScopeIsRefusedWithoutBeingTouched) {
    script = [](vpp::Call &call) {
        vp_call *scope = nullptr;
        vpp::check(vp->open_scope(call.args().op, &scope, nullptr));
        vp->finish(scope, VP_OK, nullptr);
        vp->finish(scope, VP_OK, nullptr);
        return pass_on(call);
    };
    EXPECT_EQ(call(), VP_ERR_PLUGIN);
    EXPECT_PRED_FORMAT2(IsSubstring, "test.op: gave vp->finish a call that has ended", err.message);
}

TEST_F(Guards, AnExtensionChecksItsCallToo) {
    script = [](vpp::Call &call) {
        std::thread([&] { vpp::files().reads(call.handle(), "input.txt"); }).join();
        return pass_on(call);
    };
    EXPECT_EQ(call(), VP_ERR_PLUGIN);
    EXPECT_PRED_FORMAT2(IsSubstring, "reads on a thread that is not in the call", err.message);

    script = [](vpp::Call &call) {
        const auto *cuda = static_cast<const vp_ext_cuda *>(vp->extension(VP_EXT_CUDA));
        std::thread([&] { cuda->side_create(call.handle()); }).join();
        return pass_on(call);
    };
    EXPECT_EQ(call(), VP_ERR_PLUGIN);
    EXPECT_PRED_FORMAT2(IsSubstring, "side_create on a thread that is not in", err.message);
}

TEST_F(Guards, AnUnknownFlagIsRefusedAsItIsWithoutThem) {
    script = [](vpp::Call &call) {
        call.alloc(vp_bytes_view(8), 1U << 30);
        return pass_on(call);
    };
    EXPECT_EQ(call(), VP_ERR_PLUGIN);
    EXPECT_PRED_FORMAT2(IsSubstring, "flags", err.message);
}

TEST_F(Guards, AnUnwrittenRowOfAPictureIsFound) {
    script = [](vpp::Call &call) {
        const vp_view &out = call.output(0, 0, vp_picture_view(VP_GRAY, 16, 4));
        std::fill_n(static_cast<uint8_t *>(out.planes[0]), 16 * 3, 0);
        return VP_OK;
    };
    EXPECT_EQ(call(), VP_ERR_PLUGIN);
    EXPECT_PRED_FORMAT2(IsSubstring, "left byte 48 of its output 'y' unwritten", err.message);
}

TEST_F(Guards, AnOutputMayBeWrittenAfterResuming) {
    std::thread thread;
    script = [&](vpp::Call &call) {
        const auto y = call.output<float>(0, 0, {});
        thread = std::thread([=] { vpp::resume_call(call, [&](vpp::Call &) { y() = 5; }); });
        return VP_PENDING;
    };
    const vp_status status = call();
    thread.join();
    ASSERT_EQ(status, VP_OK) << err.message;
    EXPECT_EQ(*static_cast<float *>(vp_item_view(result)->data), 5);
}

TEST_F(Guards, ScopesMayOverlapAndItemsBeReleasedOnAnyThread) {
    script = [](vpp::Call &call) {
        vp_call *first = nullptr;
        vp_call *second = nullptr;
        vpp::check(vp->open_scope(call.args().op, &first, nullptr));
        vpp::check(vp->open_scope(call.args().op, &second, nullptr));
        vpp::check(vp->finish(first, VP_OK, nullptr));
        vpp::Item kept(vpp::Call(second, call.args()).alloc(vp_bytes_view(8)));
        vpp::check(vp->finish(second, VP_OK, nullptr));
        std::thread([&] { kept = vpp::Item(); }).join();
        return pass_on(call);
    };
    EXPECT_EQ(call(), VP_OK) << err.message;
    EXPECT_EQ(warnings, "");
}

TEST_F(Guards, AReleaseCallbackMayReleaseAnItemAfterDestroy) {
    script = [](vpp::Call &call) {
        const vp_view &in = call.input(0, 0);
        const vp_view *wrapped = nullptr;
        const auto release = [](void *kept) { delete static_cast<vpp::Item *>(kept); };
        vpp::check(vp->wrap(call.handle(), &in, release, new vpp::Item(in), &wrapped));
        call.emit(0, 0, *wrapped);
        return VP_OK;
    };
    EXPECT_EQ(call(), VP_OK) << err.message;
    vp_item_release(std::exchange(result, nullptr));
    vp_memory_collect(runtime, VP_COLLECT_WAIT);
    vp_memory_stats stats = {sizeof stats};
    EXPECT_EQ(vp_memory_get_stats(runtime, VP_CPU, &stats, nullptr), VP_OK);
    EXPECT_EQ(stats.items, 0);
    EXPECT_EQ(warnings, "");
}

} // namespace

VPP_PLUGIN(describe);
