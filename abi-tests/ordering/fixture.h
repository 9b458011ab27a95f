#ifndef VP_ORDERING_FIXTURE_H
#define VP_ORDERING_FIXTURE_H

#include "host.h"

#include <gtest/gtest.h>

#include <thread>

using namespace rig;
using gpu::Memory;
using gpu::sim;
using gpu::Stream;

#ifdef VP_SANITIZE
constexpr std::string_view kSanitizers = VP_SANITIZE;
#else
constexpr std::string_view kSanitizers;
#endif

// Fails a test if the simulator saw any misuse, or if GPU memory or a context is left behind.
class OnGpu : public testing::Test {
protected:
    void SetUp() override {
        gpu::open();
        if (sim)
            sim->reset(1);
        before = gpu::stats();
    }

    void TearDown() override {
        EXPECT_EQ(gpu::current(), -1);
        if (!sim)
            return;
        sim->drain();
        EXPECT_STREQ(sim->report(), "");
        EXPECT_EQ(gpu::stats().device_bytes, before.device_bytes);
        EXPECT_EQ(gpu::stats().pinned_bytes, before.pinned_bytes);
        sim->reset(1);
    }

private:
    sim_stats before{};
};

// For tests that need what only the simulator can see or do.
class OnSimulator : public OnGpu {
protected:
    void SetUp() override {
        OnGpu::SetUp();
        if (!sim)
            GTEST_SKIP() << "needs the simulator";
    }
};

// Sets the simulator's pace for a while. A real GPU has its delays instead.
class Pace {
public:
    explicit Pace(sim_pace pace) { set(pace); }
    Pace(const Pace &) = delete;
    ~Pace() { set(SIM_RANDOM); }

private:
    static void set(sim_pace pace) {
        if (sim)
            sim->pace(pace);
    }
};

inline std::vector<Numbers> source_items(int count) {
    std::vector<Numbers> items;
    items.reserve(count);
    for (int index = 0; index < count; index++)
        items.push_back(source_item(index));
    return items;
}

// Exports an item to a consumer that queues a slow read of it and lets go at once.
inline void consume(const Item &item, uint32_t *result, const Stream &stream, int delay_us) {
    DLManagedTensorVersioned *tensor = nullptr;
    MUST(vp_dlpack_export, item.get(), stream, &tensor);
    auto *numbers = static_cast<uint32_t *>(tensor->dl_tensor.data);
    stream.launch({result, numbers, nullptr, kLength, 0, delay_us});
    std::thread(tensor->deleter, tensor).join();
}

inline bool contains(const std::string &text, const std::string &part) {
    return text.find(part) != std::string::npos;
}

#endif
