// Faults that spoil a process, so each case gets a new one. This program holds the runtime's own
// object files, linked so that their allocations pass through the __wrap_ functions below.
#include "fixture.h"

#include <atomic>
#include <sys/wait.h>
#include <thread>

namespace {

std::atomic<int64_t> allocations_left{INT64_MAX};
std::atomic<bool> stays_out_of_memory{false};

bool may_allocate() {
    int64_t left = allocations_left--;
    return stays_out_of_memory ? left > 0 : left != 0;
}

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define FALLIBLE(type, name, failure, parameters, arguments)                                       \
    extern "C" type __real_##name parameters;                                                      \
    extern "C" type __wrap_##name parameters {                                                     \
        return may_allocate() ? __real_##name arguments : (errno = ENOMEM, failure);               \
    }
FALLIBLE(void *, malloc, nullptr, (size_t bytes), (bytes))
FALLIBLE(void *, calloc, nullptr, (size_t count, size_t bytes), (count, bytes))
FALLIBLE(void *, realloc, nullptr, (void *old, size_t bytes), (old, bytes))
FALLIBLE(void *, aligned_alloc, nullptr, (size_t alignment, size_t bytes), (alignment, bytes))
FALLIBLE(char *, strdup, nullptr, (const char *text), (text))
FALLIBLE(char *, strndup, nullptr, (const char *text, size_t most), (text, most))
FALLIBLE(int, pthread_create, EAGAIN,
         (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *user),
         (thread, attributes, run, user))

extern "C" __attribute__((visibility("default"))) const char *__tsan_default_options() {
    return "atexit_sleep_ms=0:die_after_fork=0";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)

namespace {

enum Outcome { kPassed, kFailed, kNoFaultCame = 77 };

// Gives the child's exit status, or 128 and the signal that ended it. A hang ends in SIGALRM, and
// a leak, where LeakSanitizer is there to see it, in a failure.
int in_child(const std::function<Outcome()> &body) {
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        Outcome outcome = kFailed;
        EXPECT_NO_THROW(outcome = body());
        exit(testing::Test::HasFailure() ? kFailed : outcome);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// A little of everything that a host can do. Whatever it is given must be right.
class Tour {
public:
    void run() {
        Runtime runtime;
        Item x = call_directly(runtime);
        feed(runtime, x);
        decode(runtime);
        replay(runtime);
        runtime.collect(VP_COLLECT_WAIT | VP_COLLECT_TRIM);
    }

    // After a fault, whatever was left for later is done by the next runtime.
    void expect_nothing_left() {
        Runtime().collect();
        EXPECT_EQ(imported, deleted);
        std::string failed = sim->failed_call();
        bool can_free = gpu::cu.Init(0) == CU_OK && failed != "MemFree" && failed != "MemFreeHost";
        if (can_free) {
            EXPECT_EQ(gpu::stats().device_bytes, kLength * sizeof(uint32_t));
            EXPECT_EQ(gpu::stats().pinned_bytes, 0);
        }
    }

    bool is_in_pull = false;

private:
    Item call_directly(const Runtime &runtime) {
        vp_item *item = nullptr;
        imported++;
        auto *theirs = foreign_tensor(memory.data, kLength, kCuda, [this] { deleted++; });
        MUST(vp_dlpack_import, runtime, theirs, producer, &item);
        Item x = own(item);
        MUST(vp_item_copy, x.get(), runtime.make(source_item(0)).get(), producer);
        Op op(runtime, "rig.mix", kCuda);
        Item crowded = op({x}, producer);
        for (const Stream &reader : readers)
            op({crowded}, reader);
        Item y = op({x}, consumer, crowded);
        Item z = Op(runtime, "rig.join", VP_CUDA(1))({x, y});
        DLManagedTensorVersioned *ours = nullptr;
        MUST(vp_dlpack_export, y.get(), consumer, &ours);
        ours->deleter(ours);
        EXPECT_EQ(read(z), mix(source_item(0), mix(source_item(0))));
        return x;
    }

    void feed(const Runtime &runtime, const Item &x) {
        Graph graph(runtime);
        vp_link input = graph.input("x");
        graph.output(graph.add("rig.join", {graph.add("rig.update", {input}), input}));
        Pipeline pipeline(graph, "cuda", 1);
        pipeline.feed(x, consumer);
        pipeline.end();
        expect(pipeline, {mix(mix(source_item(0)), source_item(0))});
    }

    void decode(const Runtime &runtime) {
        Graph graph(runtime, "rig.decode count=4 segment=2 ! rig.later ! rig.host ! rig.sum");
        std::vector<Numbers> items = source_items(4);
        for (Numbers &item : items)
            item = mix(mix(mix(item)));
        expect(Pipeline(graph, "cuda", 2, 2), sum(items, 2));
    }

    void replay(const Runtime &runtime) {
        Graph graph(runtime, "rig.source count=4 ! rig.mix ! rig.mix ! rig.mix ! rig.mix");
        std::vector<Numbers> items = source_items(4);
        for (Numbers &item : items)
            item = mix(mix(mix(mix(item))));
        expect(Pipeline(graph, "cuda", 1, 1), items);
    }

    void expect(const Pipeline &pipeline, const std::vector<Numbers> &expected) {
        for (size_t row = 0;;) {
            is_in_pull = true;
            Items batch = pipeline.pull();
            is_in_pull = false;
            if (batch.empty()) {
                EXPECT_EQ(row, expected.size());
                return;
            }
            for (const Item &item : batch)
                EXPECT_EQ(read(item), expected.at(row++));
        }
    }

    Memory memory{kLength};
    Stream producer, consumer;
    Stream readers[4]; // more than a buffer can remember without allocating
    int imported = 0;
    int deleted = 0;
};

// An error of a pull names the operator, unless the pull itself or a new worker ran out of memory.
bool says_where(const std::string &message) {
    for (const char *start : {"rig.", "transfer", "the outputs", "could not start a thread"})
        if (message.find(start) == 0)
            return true;
    return message == "out of memory";
}

// Takes the tour once for each place at which `arm` can set a fault; `disarm` says if it came.
void sweep(vp_status code, const std::function<void(int)> &arm,
           const std::function<bool()> &disarm) {
    if (gpu::is_real())
        GTEST_SKIP() << "needs the simulator";
    int place = 0;
    auto take_tour = [&] {
        gpu::open();
        sim->reset(place);
        Tour tour;
        arm(place);
        Error error = error_of([&] { tour.run(); });
        bool has_come = disarm();
        if (error.code != VP_OK) {
            EXPECT_TRUE(has_come) << error.what();
            EXPECT_EQ(error.code, code) << error.what();
            EXPECT_TRUE(!tour.is_in_pull || says_where(error.what())) << error.what();
        }
        tour.expect_nothing_left();
        sim->drain();
        EXPECT_STREQ(sim->report(), "") << "after failing cu" << sim->failed_call();
        EXPECT_EQ(gpu::current(), -1);
        sim->quiet(1); // the tour's own memory goes without a wait
        return has_come ? kPassed : kNoFaultCame;
    };
    std::string failures;
    const int step = kSanitizers == "thread" ? 5 : 1; // where a process is slow to start
    for (int status = kPassed; status != kNoFaultCame && failures.size() < 200; place += step) {
        status = in_child(take_tour);
        if (status != kPassed && status != kNoFaultCame)
            failures += " " + std::to_string(place) + ":" + std::to_string(status);
    }
    EXPECT_EQ(failures, "") << "each is a place and its child's status";
    EXPECT_GT(place, 50);
    printf("%d places\n", place);
}

void sweep_allocations(bool stays_out) {
    auto arm = [=](int place) {
        stays_out_of_memory = stays_out;
        allocations_left = place;
    };
    sweep(VP_ERR_MEMORY, arm, [] { return allocations_left.exchange(INT64_MAX) < 0; });
}

void sweep_driver_calls(vp_status code, int result) {
    auto arm = [=](int place) { sim->fail_call(place, result); };
    sweep(code, arm, [] {
        sim->fail_call(-1, 0);
        return gpu::stats().injected > 0;
    });
}

TEST(Fault, EachAllocationFailsInTurn) { sweep_allocations(false); }
TEST(Fault, MemoryRunsOutForGoodAtEachAllocation) { sweep_allocations(true); }
TEST(Fault, EachDriverCallFailsInTurn) { sweep_driver_calls(VP_ERR_DEVICE, 999); }
TEST(Fault, AStickyErrorComesAtEachDriverCall) { sweep_driver_calls(VP_ERR_DEVICE, SIM_STICKY); }

Error run_faulting_kernel(const Runtime &runtime, int threads) {
    Hook needs_context([](const rig_event &event) {
        EXPECT_EQ(gpu::current(), 0) << "in stage " << event.stage;
        return VP_OK;
    });
    Graph graph(runtime,
                "rig.source count=100 delay=1000 ! rig.update salt=" + std::to_string(RIG_TRAP) +
                    " ! rig.mix" + needs_context.attr() + " ! rig.host");
    return error_of([&] { Pipeline(graph, "cuda", threads).read_all(); });
}

TEST(Fault, AStickyErrorListsTheOperatorsInFlightAndTheCpuGoesOn) {
    EXPECT_EQ(kPassed, in_child([] {
                  gpu::open();
                  Pace frozen(SIM_FROZEN);
                  Runtime runtime;
                  Error error = run_faulting_kernel(runtime, 4);
                  EXPECT_EQ(error.code, VP_ERR_DEVICE);
                  std::string message = error.what();
                  EXPECT_PRED2(contains, message.substr(message.find("in flight")), "rig.update");
                  EXPECT_EQ(runtime.memory(kCuda).items, 0);
                  Graph graph(runtime, "rig.source");
                  EXPECT_EQ(error_of([&] { Pipeline(graph, "cuda").pull(); }).code, VP_ERR_DEVICE);
                  EXPECT_EQ(Pipeline(graph, "cpu").read_all(), source_items(10));
                  EXPECT_EQ(Pipeline(graph, "auto").read_all(), source_items(10));
                  return kPassed;
              }));
}

TEST(Fault, VpDebugNamesTheOperatorAtFault) {
    EXPECT_EQ(kPassed, in_child([] {
                  setenv("VP_DEBUG", "1", 1);
                  gpu::open();
                  Pace frozen(SIM_FROZEN);
                  std::string message = run_faulting_kernel(Runtime(), 4).what();
                  EXPECT_PRED2(contains, message, "during a kernel of rig.update");
                  return kPassed;
              }));
}

TEST(Fault, AGpuThatFillsUpGivesAnErrorAndRecovers) {
    if (gpu::is_real())
        GTEST_SKIP() << "needs the simulator";
    EXPECT_EQ(kPassed, in_child([] {
                  gpu::open();
                  Runtime runtime;
                  runtime.create(200000, kCuda);
                  sim->device_memory(1 << 20); // as if another library had taken the rest
                  Item fits_once_idle_memory_is_freed = runtime.create(100000, kCuda);
                  Graph graph(runtime, "rig.source length=200000");
                  Error error = error_of([&] { Pipeline(graph, "cuda", 2, 1).pull(); });
                  EXPECT_EQ(error.code, VP_ERR_MEMORY);
                  EXPECT_PRED2(contains, error.what(), "rig.source");
                  fits_once_idle_memory_is_freed.reset();
                  EXPECT_EQ(Pipeline(graph, "cuda", 2, 1).read_all().size(), 10);
                  return kPassed;
              }));
}

// Forks again and again while workers and another host thread are busy inside vp.
Outcome fork_while_busy() {
    gpu::open();
    Runtime runtime;
    // A sanitizer's own locks do not survive a fork, so there the other threads have finished.
    const std::string count = kSanitizers.empty() ? "1000000000" : "10";
    Graph graph(runtime, "rig.source count=" + count + " ! rig.mix ! rig.host");
    auto pipeline = std::make_unique<Pipeline>(graph, "cuda", 2);
    auto op = std::make_unique<Op>(runtime, "rig.mix", VP_CPU);
    Item item = runtime.make(source_item(0));
    std::thread puller([&] {
        error_of([&] {
            while (!pipeline->pull().empty()) {
            }
        });
    });
    if (!kSanitizers.empty())
        puller.join();
    auto use_child = [&] {
        EXPECT_PRED2(contains, error_of([&] { pipeline->pull(); }).what(), "fork");
        EXPECT_PRED2(contains, error_of([&] { pipeline->feed(item); }).what(), "fork");
        EXPECT_PRED2(contains, error_of([&] { (*op)({item}); }).what(), "fork");
        EXPECT_PRED2(contains, error_of([&] { Pipeline(graph, "cpu"); }).what(), "fork");
        EXPECT_PRED2(contains, error_of([&] { runtime.create(1, VP_CPU); }).what(), "fork");
        Runtime fresh;
        Graph again(fresh, "rig.source");
        EXPECT_PRED2(contains, error_of([&] { Op(fresh, "rig.mix", VP_CPU)({item}); }).what(),
                     "fork");
        EXPECT_PRED2(contains, error_of([&] { Pipeline(again, "cuda"); }).what(), "fork");
        gpu::sim = nullptr;
        if (kSanitizers != "thread") { // which cannot follow threads that start after a fork
            EXPECT_EQ(Pipeline(again, "auto").read_all(), source_items(10));
        }
        vp_pipeline_cancel(*pipeline);
        pipeline.reset();
        op.reset();
        item.reset();
        fflush(stdout);
        _exit(testing::Test::HasFailure()); // what was inherited is left alone, and so leaks
        return kFailed;
    };
    for (int round = 0; round < 20; round++)
        EXPECT_EQ(in_child(use_child), kPassed);
    vp_pipeline_cancel(*pipeline);
    if (puller.joinable())
        puller.join();
    return kPassed;
}

TEST(Fault, AForkedChildGetsErrorsForWhatItInheritsAndCanUseTheCpu) {
    EXPECT_EQ(in_child(fork_while_busy), kPassed);
}

} // namespace
