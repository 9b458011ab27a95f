// Operators that fail, and runs that are cancelled.
#include "fixture.h"

#include <atomic>
#include <future>
#include <thread>

namespace {

using Failure = OnGpu;

constexpr const char *kSource = "rig.source count=40 segment=10 delay=50 ! ";

TEST_F(Failure, InEachCallbackNamesTheOperatorAndLeavesNothingBehind) {
    Runtime runtime;
    for (const char *device : {"cpu", "cuda"}) {
        for (int stage : {RIG_CREATE, RIG_RUN, RIG_FLUSH, RIG_COMMIT}) {
            SCOPED_TRACE(std::string(device) + ", stage " + std::to_string(stage));
            std::atomic<int> alive{0};
            Hook fails([&](const rig_event &event) {
                if (event.stage == stage && (stage != RIG_RUN || event.index == 17))
                    return event.api->fail(event.call, VP_ERR_IO, "disk full");
                alive += (event.stage == RIG_CREATE) - (event.stage == RIG_DESTROY);
                return VP_OK;
            });
            Graph graph(runtime, kSource + ("rig.later ! rig.sum" + fails.attr()) + " ! rig.mix");
            Error error = error_of([&] { Pipeline(graph, device, 3, 1).read_all(); });
            EXPECT_EQ(error.code, VP_ERR_IO);
            EXPECT_PRED2(contains, error.what(), "rig.sum");
            EXPECT_PRED2(contains, error.what(), "disk full");
            EXPECT_TRUE(stage != RIG_RUN || contains(error.what(), "17")) << error.what();
            EXPECT_EQ(alive, 0);
            EXPECT_EQ(runtime.memory(VP_CPU).items, 0);
        }
    }
}

TEST_F(Failure, InDestroyHarmsNothing) {
    std::string logged;
    vp_runtime_config config = {.user = &logged};
    config.log = [](void *user, int32_t, const char *text) {
        *static_cast<std::string *>(user) += text;
    };
    Hook fails([](const rig_event &event) {
        return event.stage == RIG_DESTROY ? event.api->fail(event.call, VP_ERR_IO, "stuck") : VP_OK;
    });
    Runtime runtime(config);
    EXPECT_EQ(Pipeline(Graph(runtime, "rig.source" + fails.attr()), "cuda").read_all(),
              source_items(10));
    EXPECT_EQ(runtime.memory(VP_CPU).items, 0);
}

TEST_F(Failure, GivesTheSameRowsAndTheSameErrorAtAnyThreadCount) {
    Hook rejects([](const rig_event &event) {
        if (event.stage != RIG_RUN || (event.index != 13 && event.index != 22))
            return VP_OK;
        event.api->reject(event.call, event.row, "row %d is bad", int(event.index));
        return VP_MORE;
    });
    Runtime runtime;
    for (const char *name : {"rig.mix", "rig.later"}) {
        Graph graph(runtime, kSource + (name + rejects.attr()) + " ! rig.host");
        for (int threads : {1, 2, 8}) {
            for (int batch_size : {1, 4, 32}) {
                Pipeline pipeline(graph, "cuda", threads, batch_size);
                int rows = 0;
                Error error = error_of([&] {
                    for (Items batch; !(batch = pipeline.pull()).empty();)
                        for (const Item &item : batch)
                            ASSERT_EQ(read(item), mix(mix(source_item(rows++))));
                });
                EXPECT_EQ(rows, 13) << name << ", " << threads << " threads, " << batch_size;
                EXPECT_PRED2(contains, error.what(), "row 13 is bad");
            }
        }
    }
}

TEST_F(Failure, ThatTheHostAllowsDropsTheRowFromEveryBranch) {
    Hook rejects([](const rig_event &event) {
        if (event.stage != RIG_RUN || event.index % 3)
            return VP_OK;
        event.api->reject(event.call, event.row, "bad");
        return VP_MORE;
    });
    Runtime runtime;
    Graph graph(runtime);
    vp_link source = graph.add("rig.source count=30 delay=50");
    vp_link kept = graph.add("rig.later" + rejects.attr(), {source});
    graph.output(graph.add("rig.join", {kept, graph.add("rig.update", {source})}));
    graph.output(source);
    Pipeline pipeline(graph, "cuda", 3, 4, VP_PIPELINE_SKIP_FAILED);
    int rows = 0;
    for (std::vector<Items> batch; !(batch = pipeline.pull_all()).empty();) {
        for (size_t i = 0; i < batch[0].size(); i++, rows++) {
            Numbers item = source_item(rows + rows / 2 + 1);
            EXPECT_EQ(read(batch[0][i]), mix(mix(item), mix(item)));
            EXPECT_EQ(read(batch[1][i]), item);
        }
    }
    EXPECT_EQ(rows, 20);
    for (int index = 0; index < 30; index += 3)
        EXPECT_TRUE(own(vp_pipeline_next_failure(pipeline)));
}

// The failed call has queued work on memory that goes straight back to the pool.
TEST_F(Failure, AfterALaunchStillOrdersTheMemory) {
    int calls = 0;
    Hook fails([&](const rig_event &event) {
        bool is_second_row = event.stage == RIG_RUN && calls++ == 1;
        return is_second_row ? event.api->fail(event.call, VP_ERR_INPUT, "bad") : VP_OK;
    });
    Runtime runtime;
    Stream a, b;
    Pace frozen(SIM_FROZEN);
    Item x = runtime.make(source_item(0), kCuda);
    Op op(runtime, "rig.mix delay=3000" + fails.attr(), kCuda);
    vp_item *inputs[] = {x.get(), x.get()};
    vp_item *outputs[2] = {};
    EXPECT_EQ(vp_op_call(op, 2, inputs, outputs, a, nullptr), VP_ERR_INPUT);
    EXPECT_FALSE(outputs[0] || outputs[1]);
    fill(x, 5, b);
    runtime.collect(VP_COLLECT_WAIT | VP_COLLECT_TRIM);
    EXPECT_EQ(read(x), source_item(5));
}

TEST_F(Failure, CancellingAtAnyCallbackEndsTheRunAndCommitsNothing) {
    Runtime runtime;
    bool has_finished = false;
    for (int moment = 0; !has_finished; moment++) {
        std::promise<vp_pipeline *> created;
        std::shared_future<vp_pipeline *> handle = created.get_future();
        std::atomic<int> events{0}, commits{0}, alive{0};
        Hook cancels([&](const rig_event &event) {
            alive += (event.stage == RIG_CREATE) - (event.stage == RIG_DESTROY);
            commits += event.stage == RIG_COMMIT;
            if ((event.stage == RIG_RUN || event.stage == RIG_FLUSH) && events++ == moment)
                vp_pipeline_cancel(handle.get());
            return VP_OK;
        });
        std::string chain = "rig.source count=12 segment=5" + cancels.attr();
        for (const char *name : {" ! rig.later", " ! rig.window", " ! rig.host", " ! rig.sum"})
            chain += name + cancels.attr();
        {
            Pipeline pipeline(Graph(runtime, chain), "cuda", 1 + moment % 4, 3);
            created.set_value(pipeline);
            Error error = error_of([&] { pipeline.read_all(); });
            has_finished = events <= moment;
            ASSERT_EQ(error.code, has_finished ? VP_OK : VP_ERR_CANCELLED) << moment;
        }
        ASSERT_EQ(commits, has_finished ? 2 : 0) << moment;
        ASSERT_EQ(alive, 0) << moment;
        ASSERT_EQ(runtime.memory(VP_CPU).items, 0) << moment;
    }
}

TEST_F(Failure, DestroyingAtAnyMomentLeavesNothingBehind) {
    Runtime runtime;
    Graph graph(runtime, kSource + std::string("rig.later ! rig.window ! rig.host ! rig.sum"));
    for (int round = 0; round < 200; round++) {
        {
            Pipeline pipeline(graph, round % 4 ? "cuda" : "cpu", 1 + round % 5, 1 + round % 3);
            for (int pulls = round % 11; pulls > 0; pulls--)
                pipeline.pull();
        }
        ASSERT_EQ(runtime.memory(VP_CPU).items, 0) << round;
    }
}

TEST_F(Failure, AnOperatorMayFinishAfterTheCancel) {
    std::promise<void> started, destroying;
    std::shared_future<void> may_go_on = destroying.get_future();
    Hook lingers([&](const rig_event &event) {
        if (event.stage == RIG_DESTROY)
            destroying.set_value();
        if (event.stage == RIG_RUN && event.index == 0) {
            started.set_value();
            may_go_on.wait();
            EXPECT_TRUE(event.api->cancelled(event.args->op));
        }
        return VP_OK;
    });
    Runtime runtime;
    {
        Pipeline pipeline(Graph(runtime, kSource + ("rig.later" + lingers.attr())), "cuda");
        started.get_future().wait();
        std::thread puller(
            [&] { EXPECT_EQ(error_of([&] { pipeline.pull(); }).code, VP_ERR_CANCELLED); });
        vp_pipeline_cancel(pipeline);
        puller.join();
    }
    EXPECT_EQ(runtime.memory(VP_CPU).items, 0);
}

} // namespace
