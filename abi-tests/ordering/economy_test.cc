// The other direction: vp orders no more than it must.
#include "fixture.h"

#include <thread>

namespace {

class Economy : public OnSimulator {
protected:
    // Counts from here. Work stays queued, so nothing is ordered by having finished.
    static void begin() {
        for (int ordinal = 0; ordinal < gpu::count(); ordinal++) {
            gpu::Context context(ordinal);
            gpu::check(gpu::host.CtxSynchronize());
        }
        ASSERT_STREQ(sim->report(), "");
        sim->reset(1);
        sim->pace(SIM_FROZEN);
    }

    static bool ordered(int first, int second) {
        sim->drain();
        return sim->ordered(first, second);
    }

    static Op marked(const Runtime &runtime, const std::string &name, int mark) {
        return {runtime, name + " mark=" + std::to_string(mark), kCuda};
    }
};

TEST_F(Economy, ReadersDoNotWaitForEachOtherAndAWriterWaitsForAll) {
    Runtime runtime;
    Stream a, b, c;
    Item x = runtime.make(source_item(0), kCuda);
    begin();
    Item first = marked(runtime, "rig.mix", 1)({x}, a);
    Item second = marked(runtime, "rig.mix", 2)({x}, b);
    marked(runtime, "rig.update", 3)({x}, c);
    EXPECT_EQ(gpu::stats().host_waits, 0);
    EXPECT_FALSE(ordered(1, 2));
    EXPECT_TRUE(ordered(1, 3));
    EXPECT_TRUE(ordered(2, 3));
}

TEST_F(Economy, AFreedBufferDoesNotTieIndependentStreamsTogether) {
    Runtime runtime;
    Stream a, b;
    Item x = runtime.make(source_item(0), kCuda);
    begin();
    marked(runtime, "rig.mix", 1)({x}, a);
    marked(runtime, "rig.mix", 2)({x}, b);
    EXPECT_FALSE(ordered(1, 2));
}

TEST_F(Economy, TwoPipelinesRunSideBySide) {
    Runtime runtime;
    begin();
    Pipeline first(Graph(runtime, "rig.source count=1 ! rig.mix mark=1"), "cuda");
    Item a = first.pull().at(0);
    Pipeline second(Graph(runtime, "rig.source count=1 ! rig.mix mark=2"), "cuda");
    Item b = second.pull().at(0);
    EXPECT_FALSE(ordered(1, 2));
}

TEST_F(Economy, AWaitThatAnEarlierOneImpliesIsSkipped) {
    Runtime runtime;
    Stream a, b;
    Item x = runtime.create(kLength, kCuda);
    Item y = runtime.create(kLength, kCuda);
    Op mix(runtime, "rig.mix", kCuda);
    begin();
    fill(x, 1, a);
    fill(y, 2, a);
    Items results = {mix({y}, b), mix({x}, b), mix({y}, b)};
    EXPECT_EQ(gpu::stats().stream_waits, 1);
}

TEST_F(Economy, AHostAccessWaitsOnlyForTheWorkOnItsBuffer) {
    Runtime runtime;
    Stream a, b;
    Item x = runtime.create(kLength, kCuda);
    Item y = runtime.create(kLength, kCuda);
    Op mix(runtime, "rig.mix", kCuda);
    begin();
    fill(x, 1, a);
    fill(y, 2, a);
    Item reader = mix({x}, b);
    MUST(vp_item_take, x.get(), VP_READ, VP_NO_STREAM);
    EXPECT_EQ(gpu::stats().queued, 2) << "neither y's writer nor x's other reader";
}

TEST_F(Economy, AThreadThatWaitsForTheDeviceHoldsNobodyUp) {
    Runtime runtime;
    Stream stream;
    Op op(runtime, "rig.mix", kCuda);
    Item x = runtime.create(kLength, kCuda);
    Pipeline needs_the_device(Graph(runtime, "x ! rig.mix ! rig.host"), "cuda");
    sim->pace(SIM_STOPPED);
    fill(x, 0, stream);
    needs_the_device.feed(x, stream);
    std::thread reader([&] { EXPECT_EQ(read(x), source_item(0)); });
    for (int naps = 0; naps < 10000 && gpu::stats().blocked < 2; naps++)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    EXPECT_EQ(gpu::stats().blocked, 2);

    Item y = op({op({x}, stream)});
    EXPECT_EQ(Pipeline(Graph(runtime, "rig.source"), "cuda").pull().size(), 4);
    vp_batch *batch = nullptr;
    EXPECT_EQ(vp_pipeline_pull(needs_the_device, 1, stream, &batch, nullptr), VP_ERR_TIMEOUT);
    runtime.collect(VP_COLLECT_TRIM);
    sim->pace(SIM_RANDOM);
    reader.join();
}

TEST_F(Economy, AChainOnVpsOwnStreamRecordsNoEvent) {
    Runtime runtime;
    Op mix(runtime, "rig.mix", kCuda);
    Item x = runtime.create(kLength, kCuda);
    begin();
    for (int i = 0; i < 100; i++)
        x = mix({x});
    EXPECT_EQ(gpu::stats().launches, 100);
    EXPECT_EQ(gpu::stats().event_records, 0);
    EXPECT_EQ(gpu::stats().stream_waits, 0);
    EXPECT_EQ(gpu::stats().host_waits, 0);
}

TEST_F(Economy, AChainInAPipelineRecordsNoEventBetweenItsOperators) {
    Runtime runtime;
    std::string chain = "rig.source count=32";
    for (int i = 0; i < 8; i++)
        chain += " ! rig.mix";
    begin();
    Pipeline pipeline(Graph(runtime, chain), "cuda", 4, 4);
    while (!pipeline.pull().empty()) {
    }
    EXPECT_EQ(gpu::stats().launches, 9 * 32);
    EXPECT_EQ(gpu::stats().event_records, 0);
    EXPECT_EQ(gpu::stats().stream_waits, 0);
}

TEST_F(Economy, AHostThatGivesBatchesBackCausesNoFence) {
    Runtime runtime;
    Stream stream;
    Memory result(kLength);
    for (bool gives_back : {true, false}) {
        begin();
        Pipeline pipeline(Graph(runtime, "rig.source count=400 ! rig.mix"), "cuda");
        for (Items batch; !(batch = pipeline.pull(stream)).empty(); batch.clear()) {
            for (const Item &item : batch) {
                MUST(vp_item_take, item.get(), VP_READ, stream);
                stream.launch({result.data, data(item), nullptr, kLength});
                if (gives_back)
                    vp_item_give_back(item.get(), VP_READ, stream);
            }
        }
        EXPECT_EQ(gpu::stats().context_fences == 0, gives_back);
        EXPECT_EQ(runtime.memory(kCuda).fences == 0, gives_back);
        EXPECT_LE(gpu::stats().context_fences, 101) << "at most one for each pull";
        EXPECT_EQ(gpu::stats().host_waits, 0);
    }
    stream.wait();
}

TEST_F(Economy, ThePoolFencesQuarantineBeforeItGrows) {
    Runtime runtime;
    Stream stream;
    Item x = runtime.make(source_item(0), kCuda);
    for (int i = 0; i < 20; i++) {
        DLManagedTensorVersioned *tensor = nullptr;
        MUST(vp_dlpack_export, clone(x, kCuda, stream).get(), stream, &tensor);
        tensor->deleter(tensor);
        EXPECT_EQ(runtime.memory(kCuda).quarantined, kLength * sizeof(uint32_t));
    }
}

TEST_F(Economy, TransfersQueueWithoutWaitingOrTouchingPageableMemory) {
    Runtime runtime;
    Stream stream;
    Item x = runtime.make(source_item(0));
    begin();
    Item back = clone(clone(clone(x, kCuda, stream), VP_CUDA(1)), VP_CPU);
    EXPECT_EQ(gpu::stats().host_waits, 0);
    EXPECT_EQ(gpu::stats().pageable_copies, 0);
    EXPECT_EQ(read(back), source_item(0));
}

TEST_F(Economy, ReleasingAndOurDeleterMakeNoDriverCall) {
    Runtime runtime;
    Stream stream;
    Item x = runtime.make(source_item(0), kCuda);
    Item y = Op(runtime, "rig.mix", kCuda)({x}, stream);
    DLManagedTensorVersioned *tensor = nullptr;
    MUST(vp_dlpack_export, y.get(), stream, &tensor);
    int64_t calls = gpu::stats().calls;
    x.reset();
    y.reset();
    tensor->deleter(tensor);
    EXPECT_EQ(gpu::stats().calls, calls);
    EXPECT_GT(runtime.memory(kCuda).quarantined, 0);
}

} // namespace
