// CUDA for a test's own work. The driver is the simulator, or with VP_REQUIRE_GPU=1 the real one.
// Call gpu::open before vp first needs the driver. Helpers throw if a driver call fails.
#ifndef VP_RIG_GPU_H
#define VP_RIG_GPU_H

#include "host_functions.h"
#include "kernel.h"
#include "sim.h"

#include <string>
#include <vector>

namespace gpu {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GPU_MEMBER(name, version, ...) cu_result (*name)(__VA_ARGS__);
struct HostFunctions {
    HOST_FUNCTIONS(GPU_MEMBER)
};
#undef GPU_MEMBER

extern cu_driver cu;
extern HostFunctions host;
extern const sim_api *sim; // NULL on a real GPU

using Numbers = std::vector<uint32_t>;

// The path of `file` in the running program's folder.
std::string beside_program(const char *file);

bool is_real();
// May be called again.
void open();
int count();
sim_stats stats();
void check(cu_result result);

// Makes the primary context of a CUDA device number current for a while.
class Context {
public:
    explicit Context(int ordinal);
    Context(const Context &) = delete;
    ~Context();
};

// The device number of the current context, or -1.
int current();

class Stream {
public:
    explicit Stream(int device = 0, unsigned flags = CU_STREAM_IS_NON_BLOCKING);
    Stream(const Stream &) = delete;
    ~Stream();
    operator vp_stream() const { return handle; }

    void launch(rig_work work) const;
    void copy(void *to, const void *from, size_t count) const;
    void wait() const;
    // Copies from the device behind the stream's work, and waits.
    Numbers download(const void *data, size_t count) const;

    const int ordinal;

private:
    vp_stream handle = nullptr;
};

// Numbers in device or pinned memory. The owner sees to it that no work is using them at the end.
class Memory {
public:
    enum Kind { kDevice, kPinned };
    explicit Memory(size_t count, Kind where = kDevice, int device = 0);
    Memory(const Memory &) = delete;
    ~Memory();

    uint32_t *data = nullptr;

private:
    Kind kind;
    int ordinal;
};

} // namespace gpu

#endif
