// The simulator's state. Order is kept with vector clocks: one count for the host, and one for each
// stream. All of it is guarded by Model::mutex.
#ifndef VP_SIM_MODEL_H
#define VP_SIM_MODEL_H

#include "sim.h"

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace sim {

constexpr size_t kHost = 0; // the host's place in a clock
constexpr int kNoDevice = -1;
constexpr int64_t kDefaultCapacity = int64_t{1} << 30;

// How much of each queue's work comes before some moment.
class Clock {
public:
    uint64_t at(size_t queue) const { return queue < counts.size() ? counts[queue] : 0; }
    void set(size_t queue, uint64_t count);
    void join(const Clock &other);
    bool covers(const Clock &other) const;

private:
    std::vector<uint64_t> counts;
};

struct Work {
    const char *name;
    int device; // of a kernel, which reaches only its own and pinned memory; kNoDevice for a copy
    std::function<void()> run;
    size_t queue = 0;
    Clock clock{}; // what precedes it, and itself
};

struct Stream {
    int device = 0;
    bool alive = false;
    bool blocking = false; // orders against the legacy stream
    unsigned long long id = 0;
    Clock clock;
    std::deque<Work> queued;
    int capture_status = 0; // CUstreamCaptureStatus
    int capture_mode = 0;
    const void *capture_thread = nullptr;
};

struct Access {
    size_t queue = kHost;
    uint64_t count = 0;
    const char *name = "";
};

// A run of bytes with one history.
struct Span {
    uintptr_t end = 0;
    Access writer;
    std::vector<Access> readers;
};

struct Block {
    size_t bytes;
    int device; // kNoDevice: pinned
    char *data;
};

struct Model {
    std::mutex mutex;
    std::condition_variable pace_changed;
    sim_pace pace = SIM_RANDOM;
    uint64_t random_state = 0;
    uint64_t eagerness = 0; // in how many of 16 calls some work runs
    sim_stats stats{};
    std::string first_report;
    bool quiet = false;
    int64_t calls_until_failure = -1;
    int injected_result = 0;
    const char *failed_call = "";
    int sticky = 0;

    std::deque<Stream> streams{1}; // by place in a clock
    Clock host;                    // what the host has seen finish
    Clock done;                    // what has run
    const Work *running = nullptr;
    std::map<int32_t, Work> marks;

    std::map<uintptr_t, Block> blocks;
    std::map<uintptr_t, Span> history;
    std::map<int, int64_t> bytes_on_device;
    int64_t device_capacity = kDefaultCapacity;
};

// Never destroyed, since threads may call the driver while the process exits.
Model &model();

// ---- schedule.cc
void report(const std::string &text);
uint64_t random_below(uint64_t limit);
void seed(uint64_t seed);
size_t add_stream(int device, bool blocking);
void enqueue(size_t queue, Work work);
void run_some();
void run_until(const Clock &clock);
void drain();
void fail_all(int result);

// ---- memory.cc
void *allocate(int device, size_t bytes);
bool deallocate(void *address, bool pinned);
const Block *find_block(const void *address);
bool is_device_address(const void *address);
void *access(const void *address, size_t bytes, bool write);
void host_access(const void *address, size_t bytes, bool write, const char *name);

// ---- kernels.cc
extern const sim_device kDevice;
const sim_kernel *find_kernel(const void *image, const char *name);

} // namespace sim

#endif
