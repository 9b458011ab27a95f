// The table through which tests steer the simulator.
#include "model.h"

namespace sim {
namespace {

using Guard = std::lock_guard<std::mutex>;

void set_pace(sim_pace pace) {
    Guard guard(model().mutex);
    model().pace = pace;
    model().pace_changed.notify_all();
}

void reset(uint64_t new_seed) {
    set_pace(SIM_RANDOM);
    Model &m = model();
    Guard guard(m.mutex);
    drain();
    seed(new_seed);
    m.stats = {.blocked = m.stats.blocked,
               .streams = m.stats.streams,
               .events = m.stats.events,
               .device_bytes = m.stats.device_bytes,
               .pinned_bytes = m.stats.pinned_bytes};
    m.first_report.clear();
    m.marks.clear();
    m.calls_until_failure = -1;
    m.failed_call = "";
    m.sticky = 0;
}

int ordered(int32_t first, int32_t second) {
    Model &m = model();
    Guard guard(m.mutex);
    if (!m.marks.count(first) || !m.marks.count(second)) {
        report("ordered: no launch that has run has this mark");
        return 0;
    }
    const Work &earlier = m.marks.at(first);
    return m.marks.at(second).clock.at(earlier.queue) >= earlier.clock.at(earlier.queue);
}

} // namespace
} // namespace sim

using namespace sim;

extern "C" __attribute__((visibility("default"))) const sim_api sim_control;

const sim_api sim_control = {
    .reset = reset,
    .pace = set_pace,
    .drain =
        [] {
            Guard guard(model().mutex);
            drain();
        },
    .stats =
        [](sim_stats *stats) {
            Guard guard(model().mutex);
            *stats = model().stats;
        },
    .report =
        [] {
            Guard guard(model().mutex);
            return model().stats.reports ? model().first_report.c_str() : "";
        },
    .quiet =
        [](int quiet) {
            Guard guard(model().mutex);
            model().quiet = quiet;
        },
    .host_access =
        [](const void *address, size_t bytes, int write) {
            Guard guard(model().mutex);
            host_access(address, bytes, write, "the test");
        },
    .ordered = ordered,
    .fail_call =
        [](int64_t skipped, int result) {
            Guard guard(model().mutex);
            model().calls_until_failure = skipped;
            model().injected_result = result;
        },
    .failed_call =
        [] {
            Guard guard(model().mutex);
            return model().failed_call;
        },
    .fail_all =
        [](int result) {
            Guard guard(model().mutex);
            fail_all(result);
        },
    .device_memory =
        [](int64_t bytes) {
            Guard guard(model().mutex);
            model().device_capacity = bytes ? bytes : kDefaultCapacity;
        },
};
