#include "entry.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <pthread.h>

namespace sim {
namespace {

char contexts[kMaxDevices];
bool forked_after_init;

// The lock is held across a fork, so that the child finds it free.
__attribute__((constructor)) void watch_forks() {
    pthread_atfork([] { model().mutex.lock(); }, [] { model().mutex.unlock(); },
                   [] {
                       forked_after_init = handles().initialised;
                       model().mutex.unlock();
                   });
}

} // namespace

Thread &this_thread() {
    // LeakSanitizer misreads the other models in a library that was opened with dlopen.
    __attribute__((tls_model("initial-exec"))) static thread_local Thread thread;
    return thread;
}

Handles &handles() {
    static auto *const instance = new Handles;
    return *instance;
}

int setting(const char *name, int fallback) {
    const char *text = getenv(name);
    return text ? int(strtol(text, nullptr, 10)) : fallback;
}

void *new_handle() {
    static uintptr_t last = 0x1000;
    return reinterpret_cast<void *>(last += 16); // NOLINT(performance-no-int-to-ptr)
}

cu_context context_of(int device) { return reinterpret_cast<cu_context>(&contexts[device]); }

int device_of(cu_context context) {
    for (int device = 0; device < handles().devices; device++)
        if (context == context_of(device))
            return device;
    return kNoDevice;
}

Clock all_work_on(int device) {
    Clock clock;
    for (const Stream &stream : model().streams)
        if (stream.device == device)
            clock.join(stream.clock);
    return clock;
}

Entry::Entry(const char *function, unsigned needs) : name(function), lock(model().mutex) {
    Model &m = model();
    m.stats.calls++;
    if (forked_after_init) {
        misuse(kNotInitialized, "call after a fork");
        return;
    }
    if (!handles().initialised && strcmp(name, "Init") != 0) {
        misuse(kNotInitialized, "call before cuInit");
        return;
    }
    if (needs & kCannotFail)
        return;
    run_some();
    if (m.sticky) {
        result = m.sticky;
    } else if (m.calls_until_failure >= 0 && m.calls_until_failure-- == 0) {
        result = m.injected_result;
        m.failed_call = name;
        m.stats.injected++;
        if (result == SIM_STICKY || result == SIM_SHUT_DOWN)
            fail_all(result);
    } else if (needs & kContext && device() == kNoDevice) {
        misuse(kInvalidContext, "no context");
    } else if (needs & kNoCapture) {
        check_captures();
    }
}

int Entry::device() {
    const Thread &thread = this_thread();
    return thread.depth ? thread.contexts[thread.depth - 1] : kNoDevice;
}

cu_result Entry::misuse(cu_result code, const char *what) {
    report(std::string(what) + ": cu" + name);
    return result = code;
}

void Entry::check_captures() {
    const Thread &thread = this_thread();
    if (thread.capture_mode == kRelaxedMode)
        return;
    for (Stream &stream : model().streams) {
        if (stream.capture_status != kCapturing || stream.capture_mode == kRelaxedMode)
            continue;
        if (stream.capture_thread == &thread ||
            (stream.capture_mode == kGlobalMode && thread.capture_mode == kGlobalMode)) {
            stream.capture_status = kCaptureBroken;
            misuse(kCaptureUnsupported, "broken capture");
        }
    }
}

cu_result Entry::refuse_captures(int device) {
    for (Stream &stream : model().streams) {
        if (stream.device == device && stream.capture_status != kNotCapturing) {
            stream.capture_status = kCaptureBroken;
            misuse(kCaptureUnsupported, "broken capture");
        }
    }
    return result;
}

size_t Entry::find_stream(vp_stream handle) {
    const uintptr_t per_thread = 2;
    auto number = reinterpret_cast<uintptr_t>(handle);
    if (number > per_thread) {
        auto found = handles().streams.find(handle);
        if (found != handles().streams.end())
            return found->second;
        misuse(kInvalidHandle, "dead stream");
        return kHost;
    }
    if (device() == kNoDevice) {
        misuse(kInvalidContext, "no context");
        return kHost;
    }
    size_t &queue =
        number == per_thread ? this_thread().own_streams[device()] : handles().legacy[device()];
    if (queue == kHost)
        queue = add_stream(device(), true);
    return queue;
}

// The legacy stream follows every blocking stream of its context, and they follow it.
void Entry::join_legacy(size_t queue) {
    auto &streams = model().streams;
    Stream &stream = streams[queue];
    size_t legacy = handles().legacy[stream.device];
    if (queue != legacy) {
        stream.clock.join(streams[legacy].clock);
        return;
    }
    for (Stream &other : streams) {
        if (!other.blocking || other.device != stream.device)
            continue;
        stream.clock.join(other.clock);
        if (other.capture_status != kNotCapturing) {
            other.capture_status = kCaptureBroken;
            misuse(kCaptureImplicit, "broken capture");
        }
    }
}

size_t Entry::stream(vp_stream handle) {
    size_t queue = find_stream(handle);
    if (result != CU_OK)
        return kHost;
    const Stream &stream = model().streams[queue];
    if (stream.device != device())
        misuse(kInvalidContext, "wrong context");
    else if (stream.capture_status == kCaptureBroken)
        result = kCaptureInvalidated;
    else if (stream.blocking)
        join_legacy(queue);
    return result == CU_OK ? queue : kHost;
}

Event *Entry::event(cu_event handle) {
    auto found = handles().events.find(handle);
    if (found == handles().events.end())
        misuse(kInvalidHandle, "dead event");
    else if (found->second.captured)
        misuse(kCapturedEvent, "captured event");
    return result == CU_OK ? &found->second : nullptr;
}

cu_result Entry::wait_for(const Clock &clock) {
    Model &m = model();
    if (m.host.covers(clock))
        return CU_OK;
    // The lock may be let go, and the caller's clock change.
    const Clock goal = clock; // NOLINT(performance-unnecessary-copy-initialization)
    m.stats.host_waits++;
    m.stats.blocked++;
    while (m.pace == SIM_STOPPED && !m.done.covers(goal))
        m.pace_changed.wait(lock);
    m.stats.blocked--;
    run_until(goal);
    m.host.join(goal);
    return m.sticky;
}

} // namespace sim
