// Device and pinned memory, and the history of every byte that work has touched.
#include "model.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace sim {
namespace {

// No processor maps these addresses, and none is given out twice.
constexpr uintptr_t kDeviceBase = uintptr_t{0x5d} << 52;
constexpr size_t kAlignment = 256;
constexpr const char *kFree = "a free";

uintptr_t number(const void *address) { return reinterpret_cast<uintptr_t>(address); }

// Lets an access that has been reported go on harmlessly.
void *scratch(size_t bytes) {
    static auto *const buffers = new std::deque<std::vector<char>>;
    if (buffers->empty() || buffers->back().size() < bytes)
        buffers->emplace_back(bytes);
    return buffers->back().data();
}

std::map<uintptr_t, Block>::iterator block_at(uintptr_t address) {
    auto &blocks = model().blocks;
    auto after = blocks.upper_bound(address);
    if (after == blocks.begin())
        return blocks.end();
    auto block = std::prev(after);
    return address < block->first + block->second.bytes ? block : blocks.end();
}

void split_history(uintptr_t address) {
    auto &history = model().history;
    auto after = history.lower_bound(address);
    if (after == history.begin())
        return;
    Span &span = std::prev(after)->second;
    if (span.end > address) {
        history.emplace_hint(after, address, span);
        span.end = address;
    }
}

std::string describe(const Access &access, bool write) {
    std::string place = " on the host";
    if (access.queue != kHost)
        place = " on stream " + std::to_string(access.queue);
    return (write ? "write by " : "read by ") + std::string(access.name) + place;
}

// Returns false if the memory has been freed.
bool check_order(const Access &before, bool wrote, const Access &now, bool writes,
                 const Clock &clock) {
    if (clock.at(before.queue) >= before.count)
        return true;
    const char *kind = "unordered: ";
    if (before.name == kFree)
        kind = "use after free: ";
    else if (now.name == kFree)
        kind = "early free: ";
    report(kind + describe(before, wrote) + ", then " + describe(now, writes));
    return before.name != kFree;
}

void add_reader(Span &span, const Access &now) {
    for (Access &reader : span.readers) {
        if (reader.queue == now.queue) {
            reader = now;
            return;
        }
    }
    span.readers.push_back(now);
}

// Checks an access against the history and adds it. Returns false if the memory has been freed.
bool record(uintptr_t start, uintptr_t end, bool write, const Access &now, const Clock &clock) {
    auto &history = model().history;
    split_history(start);
    split_history(end);
    bool alive = true;
    auto at = history.lower_bound(start);
    for (uintptr_t next = start; next < end; next = at++->second.end) {
        if (at == history.end() || at->first > next) {
            uintptr_t gap_end = at == history.end() ? end : std::min(end, at->first);
            at = history.emplace_hint(at, next, Span{gap_end, {}, {}});
        }
        Span &span = at->second;
        alive &= check_order(span.writer, true, now, write, clock);
        if (write)
            for (const Access &reader : span.readers)
                check_order(reader, false, now, write, clock);
        else
            add_reader(span, now);
    }
    if (write && alive) {
        history.erase(history.lower_bound(start), at);
        history.emplace_hint(at, start, Span{end, now, {}});
    }
    return alive;
}

void count_bytes(int device, int64_t change) {
    Model &m = model();
    (device == kNoDevice ? m.stats.pinned_bytes : m.stats.device_bytes) += change;
    m.bytes_on_device[device] += change;
}

} // namespace

bool is_device_address(const void *address) { return number(address) >= kDeviceBase; }

const Block *find_block(const void *address) {
    auto block = block_at(number(address));
    return block == model().blocks.end() ? nullptr : &block->second;
}

void *allocate(int device, size_t bytes) {
    static uintptr_t next_address = kDeviceBase;
    Model &m = model();
    if (bytes > size_t(m.device_capacity) ||
        (device != kNoDevice && m.bytes_on_device[device] + int64_t(bytes) > m.device_capacity))
        return nullptr;
    size_t padded = (bytes + kAlignment - 1) / kAlignment * kAlignment;
    auto *data = static_cast<char *>(aligned_alloc(kAlignment, padded));
    if (!data)
        return nullptr;
    memset(data, 0xcd, bytes);
    uintptr_t address = number(data);
    if (device != kNoDevice) {
        address = next_address;
        next_address += padded + kAlignment;
    }
    m.blocks[address] = {bytes, device, data};
    count_bytes(device, int64_t(bytes));
    return reinterpret_cast<void *>(address); // NOLINT(performance-no-int-to-ptr)
}

// A real free may wait for the device, but is not bound to, so this one does not.
bool deallocate(void *address, bool pinned) {
    Model &m = model();
    auto found = m.blocks.find(number(address));
    if (found == m.blocks.end() || (found->second.device == kNoDevice) != pinned)
        return false;
    Block block = found->second;
    host_access(address, block.bytes, true, kFree);
    if (!pinned)
        m.history.erase(number(address));
    m.blocks.erase(found);
    count_bytes(block.device, -int64_t(block.bytes));
    free(block.data);
    return true;
}

void *access(const void *address, size_t bytes, bool write) {
    Model &m = model();
    const Work &work = *m.running;
    if (bytes == 0)
        return scratch(1);
    uintptr_t start = number(address);
    auto found = block_at(start);
    const Block *block = found == m.blocks.end() ? nullptr : &found->second;
    const char *fault = nullptr;
    if (!block && is_device_address(address))
        fault = "use after free: ";
    else if (block && start + bytes > found->first + block->bytes)
        fault = "out of bounds: ";
    else if (work.device != kNoDevice && !block)
        fault = "pageable or freed memory: ";
    else if (work.device != kNoDevice && block->device != kNoDevice && block->device != work.device)
        fault = "another device's memory: ";

    Access now{work.queue, work.clock.at(work.queue), work.name};
    if (fault)
        report(fault + describe(now, write));
    if (fault || !record(start, start + bytes, write, now, work.clock))
        return scratch(bytes);
    return block ? block->data + (start - found->first) : const_cast<void *>(address);
}

void host_access(const void *address, size_t bytes, bool write, const char *name) {
    Model &m = model();
    if (bytes == 0)
        return;
    m.host.set(kHost, m.host.at(kHost) + 1);
    record(number(address), number(address) + bytes, write, {kHost, m.host.at(kHost), name},
           m.host);
}

} // namespace sim
