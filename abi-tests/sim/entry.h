// What every driver function does first: handles, the current context, captures and faults.
#ifndef VP_SIM_ENTRY_H
#define VP_SIM_ENTRY_H

#include "host_functions.h"
#include "model.h"

namespace sim {

enum Result {
    kInvalidValue = 1,
    kNotInitialized = 3,
    kInvalidDevice = 101,
    kInvalidContext = 201,
    kInvalidHandle = 400,
    kIllegalState = 401,
    kNotFound = 500,
    kCaptureUnsupported = 900,
    kCaptureInvalidated = 901,
    kCaptureImplicit = 906,
    kCapturedEvent = 907,
};

enum Capture { kNotCapturing, kCapturing, kCaptureBroken };
enum CaptureMode { kGlobalMode, kThreadMode, kRelaxedMode };

// What a function demands of its caller.
enum Needs : unsigned {
    kNothing = 0,
    kContext = 1,   // a current context
    kNoCapture = 2, // the relaxed mode, if a capture is under way
    kCannotFail = 4 // nothing: it reads or sets the thread's own state, which no fault affects
};

constexpr int kMaxDevices = 8;
constexpr int kMaxContextDepth = 16;

// Plain data, as a destructor would not be safe at exit.
struct Thread {
    int contexts[kMaxContextDepth];
    int depth;
    int capture_mode;
    size_t own_streams[kMaxDevices];
};

struct Event {
    int device;
    Clock clock{};
    bool captured = false;
};

struct Handles {
    bool initialised = false;
    int devices = 0;
    bool is_active[kMaxDevices] = {};
    size_t legacy[kMaxDevices] = {};
    std::map<vp_stream, size_t> streams;
    std::vector<vp_stream> dead_streams;
    std::map<cu_event, Event> events;
    std::map<cu_green_context, int> green_contexts; // with their devices
};

Thread &this_thread();
Handles &handles();
int setting(const char *name, int fallback);

// A handle that no earlier one equals.
void *new_handle();
cu_context context_of(int device);
// kNoDevice if it is no context.
int device_of(cu_context context);

// Holds the lock for one driver call. Once `result` is not CU_OK the call must return it.
class Entry {
public:
    Entry(const char *function, unsigned needs);

    // The current context's.
    static int device();
    // Reports a misuse and makes it the result.
    cu_result misuse(cu_result code, const char *what);
    // The stream's place in a clock, ready for a command; kHost on failure.
    size_t stream(vp_stream handle);
    // The same, with no effect on order or captures.
    size_t find_stream(vp_stream handle);
    Event *event(cu_event handle);
    // Fails, and ruins the captures, if any stream of the device is capturing.
    cu_result refuse_captures(int device);
    cu_result wait_for(const Clock &clock);

    cu_result result = CU_OK;

private:
    void check_captures();
    void join_legacy(size_t queue);

    const char *name;
    std::unique_lock<std::mutex> lock;
};

// Everything that has been queued on a device.
Clock all_work_on(int device);

// For launches and graphs alike.
std::vector<char> launch_parameters(void **extra);
bool is_launchable(const unsigned grid[3], const unsigned block[3]);
cu_result submit_kernel(Entry &entry, vp_stream stream, cu_kernel kernel, std::vector<char> bytes);

#define SIM_DECLARE(name, version, ...) cu_result name(__VA_ARGS__);
CU_FUNCTIONS(SIM_DECLARE)
HOST_FUNCTIONS(SIM_DECLARE)
#undef SIM_DECLARE

// Declares `entry`, and returns if the call is not to go on.
#define SIM_ENTER(needs)                                                                           \
    Entry entry(__func__, needs);                                                                  \
    if (entry.result != CU_OK)                                                                     \
    return entry.result

} // namespace sim

#endif
