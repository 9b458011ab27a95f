// Memory that others own or hold, and many threads and runtimes.
#include "fixture.h"

#include <atomic>
#include <thread>
#include <vp_abi/inspect.h>

namespace {

using Lifetime = OnGpu;

constexpr int kSlow = 3000; // microseconds

// Between CuPy and PyTorch this gives a wrong sum almost every time.
TEST_F(Lifetime, AnExportIsNotReusedUnderItsConsumer) {
    constexpr int kRounds = 1000;
    Memory results(size_t{kRounds} * kLength);
    Stream producer, consumer;
    Runtime runtime;
    for (int i = 0; i < kRounds; i++) {
        Item item = runtime.create(kLength, kCuda);
        fill(item, i, producer);
        consume(item, results.data + i * kLength, consumer, 100);
    }
    for (int i = 0; i < kRounds; i++)
        ASSERT_EQ(consumer.download(results.data + i * kLength, kLength), mix(source_item(i))) << i;
    EXPECT_LT(runtime.memory(kCuda).peak, 100 * kLength * 4) << "the memory was reused";
}

// The consumer writes slowly before each of vp's uses and at once after it.
TEST_F(Lifetime, ACallWithNoStreamIsOrderedAgainstAConsumerOfItsItem) {
    Stream consumer;
    Runtime runtime;
    Pace frozen(SIM_FROZEN);
    Op slow(runtime, "rig.mix delay=" + std::to_string(kSlow), kCuda);
    Pipeline pipeline(Graph(runtime, "x ! rig.mix"), "cuda");
    Item x = runtime.create(kLength, kCuda);
    DLManagedTensorVersioned *tensor = nullptr;
    MUST(vp_dlpack_export, x.get(), consumer, &tensor);
    auto around = [&](uint32_t salt, const std::function<Item()> &use) {
        consumer.launch({data(x), nullptr, nullptr, kLength, salt, kSlow});
        Item result = use();
        consumer.launch({data(x), nullptr, nullptr, kLength, 0});
        return read(result);
    };
    auto copy = [&](const Item &to, const Item &from) {
        MUST(vp_item_copy, to.get(), from.get(), VP_NO_STREAM);
        return to;
    };
    auto stack_twice = [&] {
        vp_item *items[] = {x.get(), x.get()}, *both = nullptr, *first = nullptr;
        MUST(vp_item_stack, items, 2, VP_NO_STREAM, &both);
        vp_view part = view_of(static_cast<uint32_t *>(vp_item_view(both)->data), kLength, kCuda);
        MUST(vp_item_slice, own(both).get(), &part, &first);
        return own(first);
    };
    EXPECT_EQ(around(1, [&] { return slow({x}); }), mix(source_item(1)));
    EXPECT_EQ(around(2, [&] { return clone(x, VP_CPU); }), source_item(2));
    EXPECT_EQ(around(3, [&] { return copy(runtime.create(kLength, kCuda), x); }), source_item(3));
    EXPECT_EQ(around(4, stack_twice), source_item(4));
    EXPECT_EQ(around(5, [&] { return pipeline.feed(x), pipeline.pull().at(0); }),
              mix(source_item(5)));

    consumer.launch({data(x), nullptr, nullptr, kLength, 6, kSlow});
    MUST(vp_item_take, x.get(), VP_READ, VP_NO_STREAM);
    EXPECT_EQ(Stream().download(data(x), kLength), source_item(6));
    Item y = runtime.make(source_item(7), kCuda);
    consumer.launch({data(x), nullptr, nullptr, kLength, 0, kSlow});
    slow({y}, VP_NO_STREAM, x);
    EXPECT_EQ(consumer.download(data(x), kLength), mix(source_item(7)));
    consumer.launch({data(x), nullptr, nullptr, kLength, 0, kSlow});
    copy(x, y);
    EXPECT_EQ(consumer.download(data(x), kLength), source_item(7));

    vp_memory_hold_fences(1);
    EXPECT_PRED2(contains, error_of([&] { slow({x}); }).what(), "DLPack consumer");
    EXPECT_EQ(read(slow({x}, consumer)), mix(source_item(7)));
    vp_memory_hold_fences(0);
    tensor->deleter(tensor);
}

TEST_F(Lifetime, PinnedMemoryIsNotReusedUnderAConsumerOnAnotherGpu) {
    int other = gpu::count() - 1;
    Memory result(kLength, Memory::kDevice, other);
    Stream consumer(other);
    Runtime runtime;
    Pace frozen(SIM_FROZEN);
    Item first = runtime.make(source_item(1), kCuda);
    Item second = runtime.make(source_item(2), kCuda);
    runtime.collect(VP_COLLECT_WAIT | VP_COLLECT_TRIM);
    runtime.create(1, VP_CUDA(other));
    consume(clone(first, VP_CPU), result.data, consumer, kSlow);
    runtime.collect(VP_COLLECT_WAIT | VP_COLLECT_TRIM);
    EXPECT_EQ(read(clone(second, VP_CPU)), source_item(2));
    EXPECT_EQ(consumer.download(result.data, kLength), mix(source_item(1)));
}

TEST_F(Lifetime, ImportedPinnedMemoryIsReadyOnlyBehindItsStream) {
    Memory pinned(kLength, Memory::kPinned);
    Stream stream;
    Runtime runtime;
    Pace frozen(SIM_FROZEN);
    stream.launch({pinned.data, nullptr, nullptr, kLength, 7, kSlow});
    DLManagedTensorVersioned *tensor = foreign_tensor(pinned.data, kLength, VP_CPU, [] {});
    tensor->dl_tensor.device.device_type = kDLCUDAHost;
    vp_item *item = nullptr;
    MUST(vp_dlpack_import, runtime, tensor, stream, &item);
    EXPECT_EQ(read(own(item)), source_item(7));
    stream.wait();
}

// A framework neither takes nor gives back its own tensors: it counts on its stream.
TEST_F(Lifetime, ACallIsInStreamOrderEvenIfAnotherThreadFinishesIt) {
    Memory in(kLength), out(kLength);
    Stream stream;
    Runtime runtime;
    Pace frozen(SIM_FROZEN);
    auto wrap = [&](const Memory &memory) {
        vp_view view = view_of(memory.data, kLength, kCuda);
        vp_item *item = nullptr;
        MUST(vp_item_wrap, runtime, &view, nullptr, nullptr, stream, &item);
        return own(item);
    };
    Item x = wrap(in);
    Item y = wrap(out);
    for (const char *text : {"rig.mix delay=1000", "rig.later delay=1000"}) {
        stream.launch({in.data, nullptr, nullptr, kLength, 1, kSlow});
        Op(runtime, text, kCuda)({x}, stream, y);
        stream.launch({in.data, nullptr, nullptr, kLength, 2});
        EXPECT_EQ(stream.download(out.data, kLength), mix(source_item(1))) << text;
    }
}

TEST_F(Lifetime, WhatWasFedWithNoStreamMayBeOverwrittenOnAny) {
    Memory memory(kLength);
    Stream producer, other;
    Runtime runtime;
    Pace frozen(SIM_FROZEN);
    Pipeline pipeline(Graph(runtime, "x ! rig.mix"), "cuda");
    producer.launch({memory.data, nullptr, nullptr, kLength, 1, kSlow});
    vp_item *item = nullptr;
    MUST(vp_dlpack_import, runtime, foreign_tensor(memory.data, kLength, kCuda, [] {}), producer,
         &item);
    pipeline.feed(own(item));
    other.launch({memory.data, nullptr, nullptr, kLength, 2});
    EXPECT_EQ(read(pipeline.pull().at(0)), mix(source_item(1)));
    other.wait();
}

TEST_F(Lifetime, APullFencesAndRunsDeletersBothAsItBeginsAndWhileItWaits) {
    Stream stream;
    Runtime runtime;
    uint32_t number = 0;
    std::atomic<bool> is_deleted{false};
    DLManagedTensorVersioned *early = nullptr, *late = nullptr, *of_theirs = nullptr;
    vp_item *theirs = nullptr;
    MUST(vp_dlpack_import, runtime, foreign_tensor(&number, 1, VP_CPU, [&] { is_deleted = true; }),
         VP_NO_STREAM, &theirs);
    MUST(vp_dlpack_export, own(theirs).get(), stream, &of_theirs);
    MUST(vp_dlpack_export, runtime.create(1, kCuda).get(), stream, &early);
    MUST(vp_dlpack_export, runtime.create(1, kCuda).get(), stream, &late);
    Hook waits_for_the_host([&](const rig_event &event) {
        if (event.stage != RIG_RUN)
            return VP_OK;
        std::this_thread::sleep_for(std::chrono::milliseconds(20)); // for the pull to begin
        late->deleter(late);
        of_theirs->deleter(of_theirs);
        while ((!is_deleted || runtime.memory(kCuda).quarantined) &&
               !event.api->cancelled(event.args->op))
            std::this_thread::yield();
        return VP_OK;
    });
    Pipeline pipeline(Graph(runtime, "x ! rig.host" + waits_for_the_host.attr()), "cpu");
    vp_batch *batch = nullptr;
    early->deleter(early);
    EXPECT_EQ(vp_pipeline_pull(pipeline, 0, stream, &batch, nullptr), VP_ERR_TIMEOUT);
    EXPECT_EQ(runtime.memory(kCuda).quarantined, 0);
    pipeline.feed(runtime.make({1}));
    EXPECT_EQ(vp_pipeline_pull(pipeline, 20000, stream, &batch, nullptr), VP_OK);
    vp_batch_release(batch);
}

// As in a training loop, where the GPU is the slow part and nothing ever waits for all of it.
TEST_F(Lifetime, DeletersKeepUpWhileTheHostStaysAheadOfTheDevice) {
    constexpr int kRounds = 3000;
    constexpr int kLead = 20;
    Memory memory(kLength);
    Stream stream;
    gpu::Context context(0);
    cu_event events[kLead] = {};
    for (cu_event &event : events)
        gpu::check(gpu::cu.EventCreate(&event, CU_EVENT_HAS_NO_TIMING));
    int alive = 0;
    Runtime runtime;
    Pace frozen(SIM_FROZEN);
    Op op(runtime, "rig.mix delay=50", kCuda);
    for (int round = 0; round < kRounds; round++) {
        gpu::check(gpu::cu.EventSynchronize(events[round % kLead]));
        vp_item *item = nullptr;
        MUST(vp_dlpack_import, runtime,
             foreign_tensor(memory.data, kLength, kCuda, [&] { alive--; }), stream, &item);
        op({own(item)}, stream);
        gpu::check(gpu::cu.EventRecord(events[round % kLead], stream));
        ASSERT_LT(++alive, kRounds / 5);
    }
}

TEST_F(Lifetime, ADeleterMayCallVpAndNeverRunsFromOurs) {
    Memory memory(kLength);
    Stream stream;
    Runtime runtime;
    int deleted = 0;
    auto *theirs = foreign_tensor(memory.data, kLength, kCuda, [&] {
        EXPECT_EQ(read(runtime.make(source_item(1), kCuda)), source_item(1));
        runtime.collect();
        deleted++;
    });
    vp_item *item = nullptr;
    DLManagedTensorVersioned *ours = nullptr;
    MUST(vp_dlpack_import, runtime, theirs, stream, &item);
    MUST(vp_dlpack_export, own(item).get(), stream, &ours);
    ours->deleter(ours);
    EXPECT_EQ(deleted, 0);
    runtime.collect();
    EXPECT_EQ(deleted, 1);
}

TEST_F(Lifetime, APluginsMemoryGoesBackAfterItsLastUseWithTheContextBound) {
    static std::atomic<int> released;
    released = 0;
    // Each row becomes memory of the plugin's own, written on the lent stream.
    Hook wraps([](const rig_event &event) {
        if (event.stage != RIG_RUN)
            return VP_OK;
        const vp_api *vp = event.api;
        auto *memory = new Memory(kLength);
        gpu::check(gpu::cu.MemcpyAsync(memory->data, vp->input(event.call, 0, event.row)->data,
                                       kLength * sizeof(uint32_t), vp->stream(event.call)));
        vp_view view = view_of(memory->data, kLength, kCuda);
        const vp_view *wrapped = nullptr;
        vp_release_fn release = [](void *user) {
            EXPECT_EQ(gpu::current(), 0);
            delete static_cast<Memory *>(user);
            released++;
        };
        VP_TRY(vp->wrap(event.call, &view, release, memory, &wrapped));
        VP_TRY(vp->emit(event.call, 0, event.row, wrapped->item, nullptr));
        return VP_MORE;
    });
    Runtime runtime;
    Graph graph(runtime, "rig.source count=30 ! rig.mix" + wraps.attr() + " ! rig.sum delay=200");
    EXPECT_EQ(Pipeline(graph, "cuda").read_all(), sum(source_items(30), 30));
    runtime.collect();
    EXPECT_EQ(released, 30);
}

TEST_F(Lifetime, APluginsCopiesUploadsAndSyncsAreOrdered) {
    Hook round_trip([](const rig_event &event) {
        if (event.stage != RIG_RUN)
            return VP_OK;
        const vp_api *vp = event.api;
        const vp_view *in = vp->input(event.call, 0, event.row);
        const vp_view *on_host = nullptr;
        const vp_view *out = nullptr;
        const void *uploaded = nullptr;
        const size_t bytes = kLength * sizeof(uint32_t);
        VP_TRY(vp->alloc(event.call, in, VP_ALLOC_HOST, &on_host));
        VP_TRY(vp->copy(event.call, on_host->item, in->item));
        VP_TRY(vp->use(event.call, on_host->item, VP_READ, nullptr));
        VP_TRY(vp->upload(event.call, on_host->data, bytes, &uploaded));
        VP_TRY(vp->output(event.call, 0, event.row, in, &out));
        gpu::check(gpu::cu.MemcpyAsync(out->data, uploaded, bytes, vp->stream(event.call)));
        if (event.index % 4 == 0) {
            Numbers seen(kLength);
            gpu::check(gpu::cu.MemcpyAsync(seen.data(), out->data, bytes, vp->stream(event.call)));
            VP_TRY(vp->sync(event.call));
            EXPECT_EQ(seen, source_item(event.index));
        }
        return VP_MORE;
    });
    Runtime runtime;
    Pace frozen(SIM_FROZEN);
    Graph graph(runtime, "rig.source count=20 delay=300 ! rig.mix" + round_trip.attr());
    EXPECT_EQ(Pipeline(graph, "cuda").read_all(), source_items(20));
}

TEST_F(Lifetime, AResumedCallFollowsWhatAScopeDidMeanwhile) {
    std::thread finisher;
    auto finish = [](const vp_api *vp, vp_call *call, vp_op *op, const vp_view *out) {
        vp_call *scope = nullptr;
        ASSERT_EQ(vp->resume_call(call), VP_OK);
        vp->finish(call, VP_PENDING, nullptr); // the first leg is certainly over
        ASSERT_EQ(vp->open_scope(op, &scope, nullptr), VP_OK);
        vp->use(scope, out->item, VP_WRITE, nullptr);
        launch(vp, scope,
               {static_cast<uint32_t *>(out->data), nullptr, nullptr, kLength, 1, kSlow});
        vp->finish(scope, VP_OK, nullptr);
        vp->resume_call(call);
        auto *numbers = static_cast<uint32_t *>(out->data);
        vp->finish(call, launch(vp, call, {numbers, numbers, nullptr, kLength}), nullptr);
    };
    Hook pends([&](const rig_event &e) {
        const vp_view *out = nullptr;
        if (e.stage != RIG_RUN)
            return VP_OK;
        VP_TRY(e.api->output(e.call, 0, 0, e.api->input(e.call, 0, 0), &out));
        finisher = std::thread(finish, e.api, e.call, e.args->op, out);
        return VP_PENDING;
    });
    Runtime runtime;
    Pace frozen(SIM_FROZEN);
    Op op(runtime, "rig.mix" + pends.attr(), kCuda);
    EXPECT_EQ(read(op({runtime.create(kLength, kCuda)})), mix(source_item(1)));
    finisher.join();
}

TEST_F(Lifetime, TracingChangesNoOrder) {
    Runtime runtime;
    Stream a, b;
    Pace frozen(SIM_FROZEN);
    std::string path = testing::TempDir() + "vp_ordering_" + std::to_string(getpid()) + ".json";
    MUST(vp_trace_start, path.c_str());
    Item x = runtime.create(kLength, kCuda);
    fill(x, 1, a, kSlow);
    EXPECT_EQ(read(Op(runtime, "rig.mix", kCuda)({x}, b)), mix(source_item(1)));
    EXPECT_EQ(vp_trace_stop(nullptr), VP_OK);
    unlink(path.c_str());
}

TEST_F(Lifetime, AHostsAllocatorGetsMemoryBackOnlyAfterItsLastUse) {
    std::atomic<int> live{0};
    vp_runtime_config config = {.user = &live};
    config.allocate = [](void *user, int32_t device, int64_t bytes) -> void * {
        void *memory = nullptr;
        ++*static_cast<std::atomic<int> *>(user);
        if (device == VP_CPU)
            return aligned_alloc(64, bytes);
        gpu::Context context(device - 1);
        return gpu::cu.MemAlloc(&memory, bytes) == CU_OK ? memory : nullptr;
    };
    config.deallocate = [](void *user, int32_t device, void *memory, int64_t) {
        --*static_cast<std::atomic<int> *>(user);
        if (device == VP_CPU)
            return free(memory);
        gpu::Context context(device - 1);
        gpu::cu.MemFree(memory);
    };
    Runtime runtime(config);
    Pace frozen(SIM_FROZEN);
    Op(runtime, "rig.mix delay=1000", kCuda)({runtime.make(source_item(0))});
    EXPECT_EQ(live, 3);
    runtime.collect(VP_COLLECT_WAIT | VP_COLLECT_TRIM);
    EXPECT_EQ(live, 0);
}

TEST_F(Lifetime, ItemsOutliveTheirRuntime) {
    Item item;
    {
        Runtime runtime;
        item = Pipeline(Graph(runtime, "rig.source delay=1000"), "cuda").pull().at(1);
    }
    EXPECT_EQ(read(item), source_item(1));
    item.reset();
    Runtime sweeps_up;
}

TEST_F(Lifetime, TwoRuntimesShareADeviceAndEachOthersItems) {
    auto first = std::make_unique<Runtime>();
    Runtime second;
    Item x = Op(*first, "rig.mix delay=2000", kCuda)({first->make(source_item(0))});
    Pipeline pipeline(Graph(second, "x ! rig.mix delay=2000"), "cuda");
    pipeline.feed(x, VP_NO_STREAM, VP_FEED_BORROW);
    x.reset();
    first.reset();
    pipeline.end();
    EXPECT_EQ(pipeline.read_all(), std::vector<Numbers>{mix(mix(source_item(0)))});
}

TEST_F(Lifetime, ManyHostThreadsShareARuntimeAnOperatorAndAnItem) {
    Runtime runtime;
    Op join(runtime, "rig.join delay=10", kCuda);
    Item shared = runtime.make(source_item(0), kCuda);
    auto work = [&](uint32_t salt) {
        Memory result(kLength);
        for (int round = 0; round < 100; round++) {
            Stream stream;
            // NOLINTNEXTLINE(performance-no-int-to-ptr): 2 is each thread's default stream
            const vp_stream streams[] = {stream, VP_NO_STREAM, reinterpret_cast<vp_stream>(2)};
            Item mine = runtime.create(kLength, kCuda);
            fill(mine, salt, stream);
            Item joined = join({shared, mine}, streams[round % 3]);
            consume(joined, result.data, stream, 10);
            joined.reset();
            ASSERT_EQ(stream.download(result.data, kLength),
                      mix(mix(source_item(0), source_item(salt))));
            if (round % 25 == 0) {
                ASSERT_EQ(Pipeline(Graph(runtime, "rig.source"), "cuda").read_all(),
                          source_items(10));
                runtime.collect(VP_COLLECT_TRIM);
            }
        }
    };
    std::vector<std::thread> threads(8);
    for (size_t i = 0; i < threads.size(); i++)
        threads[i] = std::thread([&, i] { EXPECT_NO_THROW(work(i)); });
    for (std::thread &thread : threads)
        thread.join();
}

TEST_F(Lifetime, HundredsOfHostStreamsWithWorkPendingStayApart) {
    Runtime runtime;
    Pace frozen(SIM_FROZEN);
    Item x = runtime.make(source_item(0), kCuda);
    Op update(runtime, "rig.update delay=50", kCuda);
    Numbers expected = source_item(0);
    for (int i = 0; i < 600; i++) {
        update({x}, Stream());
        expected = mix(expected);
    }
    EXPECT_EQ(read(x), expected);
}

} // namespace
