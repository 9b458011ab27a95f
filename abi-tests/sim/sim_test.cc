// The simulator must report each kind of mistake, and stay silent once it is mended. The cases of
// DriverRule also run on a real GPU, which holds the simulator to the driver's behaviour.
#include "gpu.h"

#include <gtest/gtest.h>

#include <set>
#include <thread>

namespace {

using gpu::check;
using gpu::cu;
using gpu::Memory;
using gpu::sim;
using gpu::Stream;

constexpr int kCount = 16;
constexpr int kSlow = 20000; // microseconds
constexpr int kGlobalCapture = 0;
constexpr int kCaptureBroken = 901;

cu_event new_event() {
    gpu::Context context(0);
    cu_event event = nullptr;
    check(cu.EventCreate(&event, CU_EVENT_HAS_NO_TIMING));
    return event;
}

void order(const Stream &first, const Stream &second) {
    gpu::Context context(0);
    cu_event event = new_event();
    check(cu.EventRecord(event, first));
    check(cu.StreamWaitEvent(second, event, 0));
}

rig_work write(const Memory &memory, uint32_t salt = 1, int delay = 0) {
    return {memory.data, nullptr, nullptr, kCount, salt, delay};
}

rig_work transform(const Memory &to, const Memory &from) {
    return {to.data, from.data, nullptr, kCount};
}

class DriverRule : public testing::Test {
protected:
    void SetUp() override {
        gpu::open();
        if (sim) {
            sim->reset(1);
            sim->pace(SIM_FROZEN);
            sim->quiet(1);
        }
    }

    // The result of a global capture during which `intrude` ran on another thread.
    static cu_result capture_while(void (*intrude)(cu_event)) {
        gpu::Context context(0);
        Stream stream;
        cu_event event = new_event();
        check(gpu::host.StreamBeginCapture(stream, kGlobalCapture));
        std::thread([=] {
            gpu::Context same(0);
            intrude(event);
        }).join();
        void *graph = nullptr;
        return gpu::host.StreamEndCapture(stream, &graph);
    }

    static cu_result fence(cu_event event) {
        cu_context context = nullptr;
        check(gpu::host.CtxGetCurrent(&context));
        return cu.CtxRecordEvent(context, event);
    }

    static void relax() {
        int mode = CU_CAPTURE_RELAXED;
        check(cu.ThreadExchangeStreamCaptureMode(&mode));
    }
};

TEST_F(DriverRule, StreamsDoNotWaitForEachOther) {
    Memory x(kCount);
    Stream writer, reader;
    writer.launch(write(x, 1));
    writer.wait();
    writer.launch(write(x, 2, kSlow));
    EXPECT_EQ(reader.download(x.data, 1)[0], rig_mix(0, 0, 1));
    order(writer, reader);
    EXPECT_EQ(reader.download(x.data, 1)[0], rig_mix(0, 0, 2));
}

TEST_F(DriverRule, AWaitKeepsWhatTheEventHeldThen) {
    gpu::Context context(0);
    Memory x(kCount);
    Stream writer, idle, reader;
    cu_event event = new_event();
    EXPECT_EQ(cu.EventQuery(event), CU_OK) << "an event that was never recorded is complete";
    writer.launch(write(x, 3, kSlow));
    check(cu.EventRecord(event, writer));
    EXPECT_EQ(cu.EventQuery(event), CU_NOT_READY);
    check(cu.StreamWaitEvent(reader, event, 0));
    check(cu.EventRecord(event, idle));
    EXPECT_EQ(reader.download(x.data, 1)[0], rig_mix(0, 0, 3));
}

TEST_F(DriverRule, AFenceCoversDestroyedStreams) {
    gpu::Context context(0);
    Memory x(kCount);
    Stream reader;
    cu_event event = new_event();
    Stream().launch(write(x, 4, kSlow));
    check(fence(event));
    check(cu.StreamWaitEvent(reader, event, 0));
    EXPECT_EQ(reader.download(x.data, 1)[0], rig_mix(0, 0, 4));
}

TEST_F(DriverRule, TheLegacyStreamFollowsBlockingStreamsOnly) {
    gpu::Context context(0);
    Memory x(kCount), y(kCount);
    Stream blocking(0, 0), other;
    cu_event event = new_event();
    blocking.launch(write(x, 5, kSlow));
    other.launch(write(y, 6, 5 * kSlow));
    check(cu.EventRecord(event, other));
    uint32_t first = 0;
    check(cu.MemcpyAsync(&first, x.data, sizeof first, nullptr));
    check(cu.StreamSynchronize(nullptr));
    EXPECT_EQ(first, rig_mix(0, 0, 5));
    EXPECT_EQ(cu.EventQuery(event), CU_NOT_READY);
    other.wait();
}

TEST_F(DriverRule, AQueryBreaksACaptureUnlessRelaxed) {
    EXPECT_EQ(capture_while([](cu_event event) { cu.EventQuery(event); }), kCaptureBroken);
    EXPECT_EQ(capture_while([](cu_event event) {
                  relax();
                  cu.EventQuery(event);
              }),
              CU_OK);
}

TEST_F(DriverRule, AFenceBreaksACaptureEvenIfRelaxed) {
    EXPECT_EQ(capture_while([](cu_event event) {
                  relax();
                  fence(event);
              }),
              kCaptureBroken);
}

TEST_F(DriverRule, ANewThreadHasNoContext) {
    gpu::Context context(0);
    std::thread([] {
        void *memory = nullptr;
        EXPECT_EQ(cu.MemAlloc(&memory, 4), 201);
    }).join();
}

class Simulator : public DriverRule {
protected:
    void SetUp() override {
        DriverRule::SetUp();
        if (!sim)
            GTEST_SKIP() << "needs the simulator";
    }

    // The kind of the first report since the last call, such as "unordered".
    static std::string verdict() {
        sim->drain();
        std::string report = sim->report();
        sim->reset(1);
        return report.substr(0, report.find(':'));
    }

    static void finish() {
        gpu::Context context(0);
        check(gpu::host.CtxSynchronize());
    }
};

TEST_F(Simulator, ReportsAMissingWaitInEverySchedule) {
    Memory x(kCount), y(kCount);
    const std::pair<rig_work, rig_work> conflicts[] = {
        {write(x), transform(y, x)}, {transform(y, x), write(x)}, {write(x), write(x)}};
    for (int seed = 0; seed < 50; seed++) {
        for (const auto &[first, second] : conflicts) {
            for (bool waits : {false, true}) {
                Stream a, b;
                sim->reset(seed);
                a.launch(first);
                if (waits)
                    order(a, b);
                b.launch(second);
                finish();
                EXPECT_EQ(verdict(), waits ? "" : "unordered");
            }
        }
    }
}

TEST_F(Simulator, AcceptsTwoReadersAndWritersOfSeparateBytes) {
    Memory x(kCount), y(2 * size_t{kCount});
    Stream a, b;
    a.launch({y.data, x.data, nullptr, kCount});
    b.launch({y.data + kCount, x.data, nullptr, kCount});
    finish();
    EXPECT_EQ(verdict(), "");
    a.launch({y.data + 1, x.data, nullptr, kCount});
    b.launch({y.data + kCount, x.data, nullptr, kCount});
    finish();
    EXPECT_EQ(verdict(), "unordered");
}

TEST_F(Simulator, ReportsAnEarlyFreeWhetherOrNotTheWorkHasRun) {
    Stream stream;
    for (auto kind : {Memory::kDevice, Memory::kPinned}) {
        sim->pace(SIM_FROZEN);
        stream.launch(write(Memory(kCount, kind)));
        EXPECT_EQ(verdict(),
                  kind == Memory::kDevice ? "use after free" : "pageable or freed memory");
        for (bool waits : {false, true}) {
            {
                Memory x(kCount, kind);
                stream.launch(write(x));
                sim->drain();
                if (waits)
                    stream.wait();
            }
            EXPECT_EQ(verdict(), waits ? "" : "early free");
        }
        stream.wait();
    }
}

TEST_F(Simulator, ReportsAHostThatTouchesMemoryInUse) {
    Memory x(kCount), pinned(kCount, Memory::kPinned);
    Stream stream;
    stream.copy(x.data, pinned.data, kCount);
    sim->host_access(pinned.data, 4, 0);
    stream.wait();
    EXPECT_EQ(verdict(), "");
    stream.copy(x.data, pinned.data, kCount);
    sim->host_access(pinned.data, 4, 1);
    stream.wait();
    EXPECT_EQ(verdict(), "unordered");
}

TEST_F(Simulator, ReportsADeadStream) {
    gpu::Context context(0);
    vp_stream dead = Stream();
    EXPECT_NE(cu.EventRecord(new_event(), dead), CU_OK);
    EXPECT_EQ(verdict(), "dead stream");
}

TEST_F(Simulator, GivesDeadHandlesOutAgainWithNewIds) {
    std::set<vp_stream> handles;
    std::set<unsigned long long> ids;
    for (int i = 0; i < 20; i++) {
        Stream stream;
        unsigned long long id = 0;
        check(cu.StreamGetId(stream, &id));
        handles.insert(stream);
        ids.insert(id);
    }
    EXPECT_LT(handles.size(), 20);
    EXPECT_EQ(ids.size(), 20);
}

TEST_F(Simulator, ReportsAMissingOrWrongContext) {
    Stream stream;
    cu_event event = new_event();
    EXPECT_NE(cu.EventRecord(event, stream), CU_OK);
    EXPECT_EQ(verdict(), "no context");
    gpu::Context other(1);
    EXPECT_NE(cu.EventRecord(event, stream), CU_OK);
    EXPECT_EQ(verdict(), "wrong context");
}

TEST_F(Simulator, ReportsAKernelThatStrays) {
    Memory near(kCount), far(kCount, Memory::kDevice, 1);
    Stream stream;
    stream.launch(write(far));
    EXPECT_EQ(verdict(), "another device's memory");
    stream.launch({near.data + 1, nullptr, nullptr, kCount});
    EXPECT_EQ(verdict(), "out of bounds");
}

TEST_F(Simulator, TheSeedChoosesTheSchedule) {
    Memory x(kCount);
    auto winner = [&](int seed) {
        Stream streams[3];
        sim->reset(seed);
        for (uint32_t i = 0; i < 3; i++)
            streams[i].launch(write(x, i));
        finish();
        return streams[0].download(x.data, 1)[0];
    };
    std::set<uint32_t> winners;
    for (int seed = 0; seed < 30; seed++)
        winners.insert(winner(seed));
    EXPECT_EQ(winners.size(), 3);
}

TEST_F(Simulator, SaysWhetherTwoLaunchesWereOrdered) {
    Memory x(kCount), y(kCount);
    Stream a, b;
    a.launch({x.data, nullptr, nullptr, kCount, 0, 0, 1});
    b.launch({y.data, nullptr, nullptr, kCount, 0, 0, 2});
    order(a, b);
    b.launch({y.data, nullptr, nullptr, kCount, 0, 0, 3});
    finish();
    EXPECT_FALSE(sim->ordered(1, 2));
    EXPECT_TRUE(sim->ordered(1, 3));
    EXPECT_FALSE(sim->ordered(3, 1));
}

TEST_F(Simulator, FailsTheCallAskedForAndEveryCallAfterATrap) {
    gpu::Context context(0);
    Memory x(kCount);
    Stream stream;
    cu_event event = new_event();
    sim->fail_call(1, 999);
    EXPECT_EQ(cu.EventQuery(event), CU_OK);
    EXPECT_EQ(cu.EventRecord(event, stream), 999);
    EXPECT_STREQ(sim->failed_call(), "EventRecord");
    stream.launch(write(x, RIG_TRAP));
    EXPECT_EQ(cu.StreamSynchronize(stream), SIM_STICKY);
    EXPECT_EQ(cu.EventQuery(event), SIM_STICKY);
    sim->reset(1);
}

} // namespace
