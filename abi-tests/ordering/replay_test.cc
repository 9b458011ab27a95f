// Long chains on a GPU hold their launches back and replay them as a graph.
#include "fixture.h"

#include <atomic>
#include <thread>

namespace replay_test {

constexpr int kSteps = 16;

// `steps` operators, whose salts count from `first`.
std::string chain(int first, int steps, const std::string &more = "") {
    std::string text;
    for (int salt = first; salt < first + steps; salt++)
        text += " ! rig.mix salt=" + std::to_string(salt) + more;
    return text;
}

Numbers through(Numbers numbers, int steps = kSteps) {
    for (int salt = 0; salt < steps; salt++)
        numbers = mix(numbers, salt);
    return numbers;
}

vp_status mix_input_into(const rig_event &e, uint32_t *out, uint32_t salt) {
    auto *in = static_cast<uint32_t *>(e.api->input(e.call, 0, e.row)->data);
    return launch(e.api, e.call, {out, in, nullptr, kLength, salt});
}

using Replay = OnGpu;

TEST_F(Replay, RepeatsUseAGraphAndUpdateOnlyTheEnds) {
    Runtime runtime;
    Pipeline pipeline(Graph(runtime, "rig.source count=200" + chain(0, kSteps)), "cuda", 2, 1);
    std::vector<Numbers> results = pipeline.read_all();
    ASSERT_EQ(results.size(), 200U);
    for (int i = 0; i < 200; i++)
        ASSERT_EQ(results[i], through(source_item(i))) << i;
    if (sim) {
        EXPECT_GE(gpu::stats().graph_launches, 195);
        EXPECT_LE(gpu::stats().node_updates, 2 * 200);
    }
}

TEST_F(Replay, ChangingShapesAndRowCountsStayRight) {
    Runtime runtime;
    Pipeline pipeline(Graph(runtime, "x" + chain(0, kSteps, " delay=2")), "cuda", 3, 6);
    for (int round = 0; round < 60; round++) {
        std::vector<Numbers> expected;
        for (int row = 0; row <= round / 5 % 6; row++) {
            Numbers numbers = source_item(round, 1 + (round * 7 + row) % 90);
            pipeline.feed(runtime.make(numbers, round % 2 ? kCuda : VP_CPU));
            expected.push_back(through(numbers));
        }
        pipeline.end();
        ASSERT_EQ(pipeline.read_all(), expected) << round;
    }
}

TEST_F(Replay, AnOperatorThatLooksAtItsInputSeesItComplete) {
    // By each route on which it can get ahead of the launches that are held back.
    for (int route = 0; route < 4; route++) {
        auto look = [route](const vp_api *api, vp_call *call, const vp_view *in, int64_t index) {
            const vp_view *copy;
            Numbers seen(kLength);
            if (route == 0) {
                vp_stream stream = api->stream(call);
                gpu::check(gpu::cu.MemcpyAsync(seen.data(), in->data, 4 * seen.size(), stream));
                gpu::check(gpu::cu.StreamSynchronize(stream));
            } else {
                VP_TRY(api->alloc(call, in, VP_ALLOC_HOST, &copy));
                VP_TRY(api->copy(call, copy->item, in->item));
                VP_TRY(api->use(call, copy->item, VP_READ, nullptr));
                std::copy_n(static_cast<uint32_t *>(copy->data), kLength, seen.begin());
            }
            EXPECT_EQ(seen, through(source_item(index), 5)) << "route " << route;
            return VP_OK;
        };
        Hook hook([&](const rig_event &e) {
            if (e.stage != RIG_RUN || e.index < 10)
                return VP_OK;
            const vp_view *in = e.api->input(e.call, 0, e.row);
            vp_status status = VP_OK;
            auto in_scope = [&] {
                vp_call *scope;
                status = e.api->open_scope(e.args->op, &scope, nullptr);
                if (status == VP_OK)
                    status = e.api->finish(scope, look(e.api, scope, in, e.index), nullptr);
            };
            if (route < 2)
                return look(e.api, e.call, in, e.index);
            route == 2 ? in_scope() : std::thread(in_scope).join();
            return status;
        });
        Runtime runtime;
        Graph graph(runtime,
                    "rig.source count=20" + chain(0, 5) + chain(5, 1, hook.attr()) + chain(6, 4));
        std::vector<Numbers> results = Pipeline(graph, "cuda", 2, 1).read_all();
        ASSERT_EQ(results.size(), 20U);
        EXPECT_EQ(results.back(), through(source_item(19), 10));
    }
}

// Memory of the plugin's own, which the runtime knows nothing about.
TEST_F(Replay, ASyncCoversLaunchesThatWereHeldBack) {
    Memory seen(kLength, Memory::kPinned);
    Hook hook([&](const rig_event &e) {
        if (e.stage != RIG_RUN)
            return VP_OK;
        VP_TRY(mix_input_into(e, seen.data, 4));
        VP_TRY(e.api->sync(e.call));
        EXPECT_EQ(Numbers(seen.data, seen.data + kLength), through(source_item(e.index), 5));
        return VP_OK;
    });
    Runtime runtime;
    Graph graph(runtime, "rig.source" + chain(0, 4) + chain(4, 1, hook.attr()) + chain(5, 1));
    EXPECT_EQ(Pipeline(graph, "cuda", 2, 1).read_all().back(), through(source_item(9), 6));
}

TEST_F(Replay, ACopyFollowsLaunchesThatWereHeldBack) {
    Hook copies([](const rig_event &e) {
        if (e.stage != RIG_RUN)
            return VP_OK;
        const vp_view *in = e.api->input(e.call, 0, e.row);
        const vp_view *out = nullptr;
        VP_TRY(e.api->output(e.call, 0, e.row, in, &out));
        VP_TRY(e.api->copy(e.call, out->item, in->item));
        return VP_MORE;
    });
    Runtime runtime;
    Graph graph(runtime, "rig.source" + chain(0, 3) + " ! rig.mix" + copies.attr() + chain(3, 1));
    EXPECT_EQ(Pipeline(graph, "cuda", 2, 1).read_all().back(), through(source_item(9), 4));
}

TEST_F(Replay, AKeptItemPassesFromOneOperatorToTheNext) {
    Runtime runtime;
    Item pinned = clone(runtime.make(source_item(0), kCuda), VP_CPU);
    Hook writes([&](const rig_event &e) {
        if (e.stage != RIG_RUN)
            return VP_OK;
        VP_TRY(e.api->use(e.call, pinned.get(), VP_WRITE, nullptr));
        return mix_input_into(e, data(pinned), 2);
    });
    Hook reads([&](const rig_event &e) {
        if (e.stage != RIG_RUN)
            return VP_OK;
        VP_TRY(e.api->use(e.call, pinned.get(), VP_READ, nullptr));
        EXPECT_EQ(Numbers(data(pinned), data(pinned) + kLength), through(source_item(e.index), 3));
        return VP_OK;
    });
    Graph graph(runtime, "rig.source" + chain(0, 2) + chain(2, 1, writes.attr()) +
                             chain(3, 1, reads.attr()));
    EXPECT_EQ(Pipeline(graph, "cuda", 2, 1).read_all().back(), through(source_item(9), 4));
}

TEST_F(Replay, AViewWithGapsIsGatheredBehindTheLaunchesThatWereHeldBack) {
    if (!VP_HAVE_KERNELS)
        GTEST_SKIP() << "needs nvcc";
    Runtime runtime;
    Graph graph(runtime, "rig.source" + chain(0, 3) + " ! rig.view first=15 step=-1 ! rig.mix");
    Numbers last = through(source_item(9), 3);
    EXPECT_EQ(Pipeline(graph, "cuda", 2, 1).read_all().back(),
              mix(Numbers(last.rbegin(), last.rend())));
}

// One operator keeps its input, and another thread reads that while the chain goes on.
TEST_F(Replay, AResultThatAPluginKeepsIsOrdered) {
    vp_item *kept = nullptr;
    Hook hook([&](const rig_event &e) {
        if (e.stage != RIG_RUN)
            return VP_OK;
        vp_item *in = e.api->input(e.call, 0, e.row)->item;
        if (e.index == 0)
            e.api->retain(kept = in);
        return VP_OK;
    });
    std::atomic<bool> has_read{false};
    Hook reader([&](const rig_event &e) {
        if (e.stage == RIG_RUN && e.index == 0) {
            std::thread([&] { EXPECT_EQ(read(own(kept)), through(source_item(0), 2)); }).join();
            has_read = true;
        }
        return VP_OK;
    });
    Runtime runtime;
    Graph graph(runtime,
                "rig.source" + chain(0, 2) + chain(2, 1, hook.attr()) + chain(3, 1, reader.attr()));
    EXPECT_EQ(Pipeline(graph, "cuda", 2, 1).read_all().back(), through(source_item(9), 4));
    EXPECT_TRUE(has_read);
}

TEST_F(Replay, AFailureInMidChainLeavesTheEarlierRowsRight) {
    Hook hook([](const rig_event &e) {
        if (e.stage != RIG_RUN || e.index != 30)
            return VP_OK;
        e.api->reject(e.call, e.row, "unlucky");
        return VP_MORE;
    });
    Runtime runtime;
    Graph graph(runtime,
                "rig.source count=50" + chain(0, 5) + chain(5, 1, hook.attr()) + chain(6, 4));
    Pipeline pipeline(graph, "cuda", 2, 4);
    int count = 0;
    Error error = error_of([&] {
        for (;;)
            for (const Item &item : pipeline.pull())
                ASSERT_EQ(read(item), through(source_item(count++), 10));
    });
    EXPECT_EQ(count, 30);
    EXPECT_TRUE(contains(error.what(), "rig.mix: unlucky")) << error.what();
}

} // namespace replay_test
