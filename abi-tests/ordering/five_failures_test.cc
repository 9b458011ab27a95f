// Five failures that well-known libraries have had, each retold against vp.
#include "fixture.h"

#include <atomic>
#include <malloc.h>
#include <spawn.h>
#include <sys/wait.h>
#include <thread>

namespace {

using FiveFailures = OnGpu;

// A framework with a caching allocator, which writes to a slot again as soon as its deleter has
// run.
class Framework {
public:
    static constexpr int kSlots = 256;

    Framework() {
        for (int slot = 0; slot < kSlots; slot++)
            free_slots.push_back(memory.data + slot * kLength);
    }

    DLManagedTensorVersioned *produce(int index) {
        if (free_slots.empty())
            throw std::runtime_error("vp keeps tensors that it has finished with");
        uint32_t *slot = free_slots.back();
        free_slots.pop_back();
        stream.launch({slot, nullptr, nullptr, kLength, uint32_t(index)});
        return foreign_tensor(slot, kLength, kCuda, [this, slot] {
            ASSERT_EQ(std::this_thread::get_id(), thread);
            if (sim)
                sim->host_access(slot, kLength * sizeof *slot, 1);
            free_slots.push_back(slot);
            deleted++;
        });
    }

    Memory memory{size_t{kSlots} * kLength};
    Stream stream;
    int deleted = 0;

private:
    std::thread::id thread = std::this_thread::get_id();
    std::vector<uint32_t *> free_slots;
};

// F1: releasing a tensor that came through DLPack ran its deleter on the wrong thread, so the user
// had to keep every frame alive.
TEST_F(FiveFailures, F1ForeignTensorsAreReleasedAtOnce) {
    constexpr int kTensors = 100000;
    constexpr int kBatch = 20;
    Framework framework;
    Runtime runtime;
    Pipeline pipeline(Graph(runtime, "x ! rig.mix delay=5 ! rig.host"), "cuda", 2, kBatch);
    size_t heap_when_warm = 0;
    for (int fed = 0, pulled = 0; fed < kTensors;) {
        for (int i = 0; i < kBatch; i++) {
            vp_item *item = nullptr;
            MUST(vp_dlpack_import, runtime, framework.produce(fed++), framework.stream, &item);
            pipeline.feed(own(item), framework.stream, VP_FEED_BORROW);
        }
        while (pulled < fed)
            for (const Item &result : pipeline.pull())
                ASSERT_EQ(read(result), mix(mix(source_item(pulled++))));
        if (fed == kTensors / 10)
            heap_when_warm = mallinfo2().uordblks;
    }
    EXPECT_LT(mallinfo2().uordblks, heap_when_warm + (1 << 19));
    EXPECT_LT(runtime.memory(kCuda).peak, 8 << 20);
    runtime.collect();
    EXPECT_EQ(framework.deleted, kTensors);
}

// F2: a decoder's frames went back to the pool while a copy from them was still queued, and another
// stream overwrote them. The mend was a wait in a destructor.
TEST_F(FiveFailures, F2FramesOutliveTheirDecoderWithNoHostWait) {
    constexpr int kFrames = 120;
    Memory results(size_t{kFrames} * kLength, Memory::kPinned);
    Stream consumer, other;
    Runtime runtime;
    {
        Pace frozen(SIM_FROZEN);
        Pipeline pipeline(Graph(runtime, "rig.decode count=120 segment=3 delay=500"), "cuda");
        uint32_t *next = results.data;
        for (Items batch; !(batch = pipeline.pull(consumer)).empty(); batch.clear()) {
            for (const Item &frame : batch) {
                MUST(vp_item_take, frame.get(), VP_READ, consumer);
                consumer.copy(next, data(frame), kLength);
                vp_item_give_back(frame.get(), VP_READ, consumer);
                next += kLength;
                fill(runtime.create(kLength, kCuda), 0xbad, other);
            }
        }
        EXPECT_EQ(gpu::stats().host_waits, 0);
    }
    consumer.wait();
    for (int i = 0; i < kFrames; i++) {
        const uint32_t *frame = results.data + i * kLength;
        ASSERT_EQ(Numbers(frame, frame + kLength), mix(source_item(i))) << "frame " << i;
    }
}

// F3: a plugin built without one private define saw another layout, and a CPU-only pipeline crashed
// on its second feed. CMakeLists.txt has each stranger's compiler and flags.
TEST_F(FiveFailures, F3BuildFlagsDoNotMatter) {
    constexpr int kFeeds = 1000;
    for (const char *stranger : {"plugins/librig_packed.so", "plugins/librig_other_compiler.so"}) {
        SCOPED_TRACE(stranger);
        if (access(gpu::beside_program(stranger).c_str(), F_OK) != 0) {
            printf("skipped %s, which needs both gcc and clang\n", stranger);
            continue;
        }
        Runtime runtime({}, stranger);
        MUST(vp_plugin_load, runtime, gpu::beside_program("plugins/libstatics.so").c_str(),
             nullptr);
        Graph graph(runtime, "x ! rig.host salt=1 ! statics.pass ! rig.mix salt=2");
        for (const char *device : {"cpu", "cuda"}) {
            Pipeline pipeline(graph, device);
            for (int i = 0; i < kFeeds; i++) {
                if (i % 2) {
                    pipeline.feed(runtime.make(source_item(i)));
                } else {
                    Stream short_lived;
                    Item item = runtime.create(kLength, kCuda);
                    fill(item, i, short_lived, 50);
                    pipeline.feed(item, short_lived);
                }
                ASSERT_EQ(read(pipeline.pull().at(0)), mix(mix(source_item(i), 1), 2)) << i;
            }
        }
    }
}

// Runs small_host.c, where a driver is there to be found, and gives its wait status.
int run_host(std::vector<const char *> words) {
    std::string program = gpu::beside_program("small_host");
    words.insert(words.begin(), program.c_str());
    words.push_back(nullptr);
    std::string path = "LD_LIBRARY_PATH=" + gpu::beside_program("sim");
    // What is released once the process is exiting is left alone, on purpose.
    const char *simulated[] = {path.c_str(), "TSAN_OPTIONS=atexit_sleep_ms=0",
                               "ASAN_OPTIONS=detect_leaks=0", nullptr};
    pid_t child = 0;
    int status = -1;
    if (posix_spawn(&child, program.c_str(), nullptr, nullptr, const_cast<char **>(words.data()),
                    sim ? const_cast<char **>(simulated) : environ) == 0)
        waitpid(child, &status, 0);
    return status;
}

TEST_F(FiveFailures, F3ACpuPipelineNeverOpensTheDriver) {
    EXPECT_EQ(run_host({"no-driver", "auto", "rig.host"}), 0);
    EXPECT_EQ(run_host({"no-driver", "cpu", "rig.mix"}), 0);
    EXPECT_EQ(WEXITSTATUS(run_host({"no-driver", "auto", "rig.mix"})), 3) << "the check can fail";
}

// F4: a destructor released a context after the interpreter had gone. Here the process ends in each
// way with pipelines running, buffers alive, and workers inside a plugin that has C++ statics.
TEST_F(FiveFailures, F4ExitIsCleanWithEverythingAlive) {
    for (const char *device : {"cpu", "cuda"})
        for (const char *ending :
             {"return", "thread", "dlclose", "dead-driver", "late-release", "late-static"})
            EXPECT_EQ(run_host({ending, device, "rig.mix"}), 0) << ending << " on " << device;
}

// F5: with worker threads, a flush ran without a context and aborted. The mend turned threads off.
TEST_F(FiveFailures, F5AStatefulOperatorIsBitIdenticalAtAnyThreadCount) {
    std::atomic<int> calls_at[RIG_DESTROY + 1] = {};
    Hook needs_context([&](const rig_event &event) {
        EXPECT_EQ(gpu::current(), 0) << "in stage " << event.stage;
        calls_at[event.stage]++;
        return VP_OK;
    });
    Runtime runtime;
    Graph graph(runtime, "rig.source count=40 segment=7 delay=20 ! rig.mix ! rig.sum delay=20" +
                             needs_context.attr());
    std::vector<Numbers> items = source_items(40);
    for (Numbers &item : items)
        item = mix(item);
    const std::vector<Numbers> expected = sum(items, 7);

    int runs = 0;
    for (int threads = 1; threads <= 16; threads++) {
        for (int batch_size : {1, 3, 8, 64}) {
            ASSERT_EQ(Pipeline(graph, "cuda", threads, batch_size).read_all(), expected)
                << threads << " threads, batches of " << batch_size;
            runs++;
        }
    }
    EXPECT_EQ(calls_at[RIG_CREATE], runs);
    EXPECT_EQ(calls_at[RIG_RUN], 40 * runs);
    EXPECT_EQ(calls_at[RIG_FLUSH], 6 * runs);
    EXPECT_EQ(calls_at[RIG_COMMIT], runs);
    EXPECT_EQ(calls_at[RIG_DESTROY], runs);
}

} // namespace
