// The memory cap.
#include "fixture.h"

namespace {

using Cap = OnGpu;

constexpr int kBigLength = 16 * 1024; // 64 KiB
constexpr int64_t kCap = 1 << 20;

TEST_F(Cap, AFullPipelineHoldsItsSourceBackUnderTheCap) {
    Runtime runtime({.host_cap = kCap, .device_cap = kCap});
    Graph graph(runtime, "rig.source count=100 length=16384 ! rig.mix ! rig.host ! rig.later");
    for (const char *device : {"cpu", "cuda"}) {
        std::vector<Numbers> results = Pipeline(graph, device, 4, 2).read_all();
        ASSERT_EQ(results.size(), 100);
        EXPECT_TRUE(results[99] == mix(mix(mix(source_item(99, kBigLength)))));
    }
    EXPECT_LE(runtime.memory(VP_CPU).peak, kCap);
    EXPECT_LE(runtime.memory(kCuda).peak, kCap);
}

TEST_F(Cap, ACapThatNothingCanRelieveIsAnErrorThatSaysWhatHoldsTheMemory) {
    for (const char *device : {"cpu", "cuda"}) {
        Runtime runtime({.host_cap = kCap, .device_cap = kCap});
        Pipeline pipeline(Graph(runtime, "rig.source count=100 length=16384 ! rig.mix"), device, 3,
                          2);
        std::vector<Items> hoard;
        Error error = error_of([&] {
            while (hoard.size() < 100)
                hoard.push_back(pipeline.pull());
        });
        EXPECT_EQ(error.code, VP_ERR_MEMORY) << error.what();
        EXPECT_PRED2(contains, error.what(), "rig.");
        EXPECT_PRED2(contains, error.what(), "live items hold");
        EXPECT_GE(hoard.size(), 4);
    }
}

TEST_F(Cap, ACapIsRelievedWhenAllFreeMemoryIsInQuarantine) {
    Memory result(kLength);
    Stream stream;
    // Fewer buffers than make a fence worth while.
    Runtime runtime({.device_cap = 3 * int64_t{kBigLength} * 4});
    {
        Pipeline pipeline(Graph(runtime, "rig.source count=50 length=16384"), "cuda", 2, 1);
        for (int i = 0; i < 50; i++)
            consume(pipeline.pull(stream).at(0), result.data, stream, 100);
    }
    EXPECT_EQ(stream.download(result.data, kLength), mix(source_item(49)));
    for (int i = 0; i < 10; i++)
        consume(runtime.create(kBigLength, kCuda), result.data, stream, 100);
    stream.wait();
}

TEST_F(Cap, ACallAtTheCapFencesQuarantineItself) {
    Memory result(kLength);
    Stream stream;
    Runtime runtime({.device_cap = 3 * int64_t{kBigLength} * 4});
    Op op(runtime, "rig.mix", kCuda);
    Item x = runtime.make(source_item(0, kBigLength), kCuda);
    for (int i = 0; i < 10; i++)
        consume(op({x}, i % 2 ? vp_stream(stream) : VP_NO_STREAM), result.data, stream, 100);
    EXPECT_EQ(stream.download(result.data, kLength), mix(mix(source_item(0))));
}

TEST_F(Cap, ACapWithFencesHeldOffIsAnErrorNotADeadlock) {
    Memory result(kLength);
    Stream stream;
    Runtime runtime({.device_cap = 3 * int64_t{kBigLength} * 4});
    Pipeline pipeline(Graph(runtime, "rig.source count=50 length=16384"), "cuda", 2, 1);
    vp_memory_hold_fences(1);
    Error error = error_of([&] {
        for (int i = 0; i < 50; i++)
            consume(pipeline.pull(stream).at(0), result.data, stream, 100);
    });
    vp_memory_hold_fences(0);
    EXPECT_EQ(error.code, VP_ERR_MEMORY);
    EXPECT_PRED2(contains, error.what(), "waits for a fence");
    stream.wait();
}

} // namespace
