// Queues of work, and the choice of what runs next.
#include "model.h"

#include <algorithm>
#include <cstdio>

namespace sim {

void Clock::set(size_t queue, uint64_t count) {
    counts.resize(std::max(counts.size(), queue + 1));
    counts[queue] = count;
}

void Clock::join(const Clock &other) {
    counts.resize(std::max(counts.size(), other.counts.size()));
    for (size_t i = 0; i < other.counts.size(); i++)
        counts[i] = std::max(counts[i], other.counts[i]);
}

bool Clock::covers(const Clock &other) const {
    for (size_t i = kHost + 1; i < other.counts.size(); i++)
        if (at(i) < other.counts[i])
            return false;
    return true;
}

Model &model() {
    static auto *const instance = new Model;
    return *instance;
}

void report(const std::string &text) {
    Model &m = model();
    if (m.stats.reports++ == 0)
        m.first_report = text;
    if (!m.quiet && m.stats.reports <= 5)
        (void)fprintf(stderr, "sim: %s\n", text.c_str());
}

// SplitMix64.
uint64_t random_below(uint64_t limit) {
    uint64_t z = model().random_state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (z ^ z >> 31) % limit;
}

void seed(uint64_t seed) {
    const uint64_t choices[] = {0, 0, 1, 2, 4, 12};
    model().random_state = seed;
    model().eagerness = choices[random_below(std::size(choices))];
}

// A dead stream's place is taken again once the host has seen all its work finish, which keeps
// clocks short and orders nothing that was not ordered.
size_t add_stream(int device, bool blocking) {
    static unsigned long long last_id;
    Model &m = model();
    size_t queue = kHost + 1;
    while (queue < m.streams.size() &&
           (m.streams[queue].alive || m.host.at(queue) < m.streams[queue].clock.at(queue)))
        queue++;
    if (queue == m.streams.size())
        m.streams.emplace_back();
    Stream &stream = m.streams[queue];
    stream.device = device;
    stream.alive = true;
    stream.blocking = blocking;
    stream.id = ++last_id;
    stream.clock = m.host;
    stream.capture_status = 0;
    return queue;
}

void enqueue(size_t queue, Work work) {
    Model &m = model();
    Stream &stream = m.streams[queue];
    stream.clock.join(m.host);
    stream.clock.set(queue, stream.clock.at(queue) + 1);
    work.queue = queue;
    work.clock = stream.clock;
    stream.queued.push_back(std::move(work));
    m.stats.queued++;
}

static bool is_ready(const Work &work) {
    Model &m = model();
    for (size_t queue = kHost + 1; queue < m.streams.size(); queue++)
        if (queue != work.queue && m.done.at(queue) < work.clock.at(queue))
            return false;
    return true;
}

// Runs one piece of work that is ready and, if `goal` is given, that the goal needs.
static bool run_one(const Clock *goal) {
    Model &m = model();
    if (m.stats.queued == 0)
        return false;
    Stream *chosen = nullptr;
    uint64_t candidates = 0;
    for (size_t queue = kHost + 1; queue < m.streams.size(); queue++) {
        Stream &stream = m.streams[queue];
        if (stream.queued.empty() || (goal && goal->at(queue) <= m.done.at(queue)))
            continue;
        if (is_ready(stream.queued.front()) && random_below(++candidates) == 0)
            chosen = &stream;
    }
    if (!chosen)
        return false;
    Work work = std::move(chosen->queued.front());
    chosen->queued.pop_front();
    m.stats.queued--;
    m.running = &work;
    work.run();
    m.running = nullptr;
    if (!m.sticky)
        m.done.set(work.queue, work.clock.at(work.queue));
    return true;
}

void run_some() {
    Model &m = model();
    while (m.pace == SIM_RANDOM && random_below(16) < m.eagerness && run_one(nullptr)) {
    }
}

void run_until(const Clock &clock) {
    while (run_one(&clock))
        run_some();
}

void drain() {
    while (run_one(nullptr)) {
    }
}

// Work that will never run can race with nothing, so it all counts as seen to be over.
void fail_all(int result) {
    Model &m = model();
    m.sticky = result;
    for (Stream &stream : m.streams) {
        stream.queued.clear();
        m.done.join(stream.clock);
    }
    m.host.join(m.done);
    m.stats.queued = 0;
    m.pace_changed.notify_all();
}

} // namespace sim
