// What in one pipeline, and in one process, can run side by side.
#include "fixture.h"

#include <atomic>
#include <thread>

namespace overlap_test {

using Overlap = OnSimulator;

// Nothing runs until it is asked for, so no order can come from work having finished.
bool either_order(int32_t a, int32_t b) {
    sim->drain();
    return !sim->ordered(a, b) && !sim->ordered(b, a);
}

TEST_F(Overlap, BranchesAreNotOrderedAgainstEachOther) {
    Runtime runtime;
    Pace pace(SIM_FROZEN);
    Graph graph(runtime);
    vp_link x = graph.input("x");
    graph.output(graph.add("rig.mix mark=1", {x}));
    graph.output(graph.add("rig.mix mark=2", {x}));
    Pipeline pipeline(graph, "cuda");
    pipeline.feed(runtime.make(source_item(0)));
    std::vector<Items> batch = pipeline.pull_all();
    EXPECT_TRUE(either_order(1, 2));
    EXPECT_EQ(gpu::stats().copies, 1); // one upload serves both
}

TEST_F(Overlap, AnUploadDoesNotWaitForTheKernelBeforeIt) {
    Runtime runtime;
    Pace pace(SIM_FROZEN);
    Graph graph(runtime);
    vp_link x = graph.input("x");
    graph.output(graph.add("rig.mix", {x}));
    graph.output(graph.add("rig.view", {x})); // the uploaded item itself
    Pipeline pipeline(graph, "cuda");
    std::vector<std::vector<Items>> batches;
    for (int i = 0; i < 2; i++) {
        pipeline.feed(runtime.make(source_item(i)));
        batches.push_back(pipeline.pull_all());
    }
    EXPECT_EQ(read(batches[1][1][0]), source_item(1));
    EXPECT_EQ(gpu::stats().queued, 2); // both kernels, still
}

TEST_F(Overlap, AGpuGetsWholeBatchesFromThreadsThatTrickle) {
    std::atomic<int> calls{0};
    Hook counts([&](const rig_event &event) {
        calls += event.stage == RIG_RUN && event.row == 0;
        return VP_OK;
    });
    Runtime runtime;
    // With this many threads, each call on the CPU takes a row or two.
    Graph graph(runtime, "rig.source count=20 ! rig.host ! rig.mix" + counts.attr());
    EXPECT_EQ(Pipeline(graph, "cuda", 8, 8).read_all().size(), 20U);
    EXPECT_EQ(calls, 3);
}

TEST_F(Overlap, OneRuntimeDrivesAPipelineOnEachGpu) {
    Runtime runtime;
    Graph graph(runtime, "rig.source count=50 segment=7 ! rig.mix");
    std::vector<std::thread> threads;
    threads.reserve(gpu::count());
    for (int ordinal = 0; ordinal < gpu::count(); ordinal++) {
        threads.emplace_back([&graph, ordinal] {
            Pipeline pipeline(graph, ("cuda:" + std::to_string(ordinal)).c_str());
            int index = 0;
            for (Items batch; !(batch = pipeline.pull()).empty();) {
                for (const Item &item : batch) {
                    EXPECT_EQ(device(item), VP_CUDA(ordinal));
                    EXPECT_EQ(read(item), mix(source_item(index++)));
                }
            }
            EXPECT_EQ(index, 50);
        });
    }
    for (std::thread &thread : threads)
        thread.join();
    EXPECT_GT(threads.size(), 1U);
}

} // namespace overlap_test
