// The host API for tests: objects release themselves, errors are thrown, and operators are written
// as on a command line.
#ifndef VP_RIG_HOST_H
#define VP_RIG_HOST_H

#include "gpu.h"
#include "plugin.h"

#include <functional>
#include <memory>
#include <stdexcept>
#include <vp_abi/dlpack.h>
#include <vp_abi/host.h>

namespace rig {

using gpu::Numbers;
using Item = std::shared_ptr<vp_item>;
using Items = std::vector<Item>;

constexpr int32_t kCuda = VP_CUDA(0);
constexpr int kLength = 16; // of rig.source's items

struct Error : std::runtime_error {
    explicit Error(const vp_error &error) : std::runtime_error(error.message), code(error.code) {}
    vp_status code;
};

vp_error *last_error();
vp_status must(vp_status status);

// Calls a host function, with the vp_error that comes last, and throws an error.
#define MUST(function, ...) rig::must(function(__VA_ARGS__, rig::last_error()))

// What `action` throws, or an Error with VP_OK.
Error error_of(const std::function<void()> &action);

// ---- What the operators should give

Numbers mix(const Numbers &a, uint32_t salt = 0);
Numbers mix(const Numbers &a, const Numbers &b, uint32_t salt = 0);
Numbers source_item(int64_t index, int length = kLength);
// rig.sum over items in segments of `segment`.
std::vector<Numbers> sum(const std::vector<Numbers> &items, size_t segment);

// ---- Items

Item own(vp_item *item);
uint32_t *data(const Item &item);
int length(const Item &item);
int32_t device(const Item &item);
vp_view view_of(uint32_t *data, int64_t length, int32_t device);
Item clone(const Item &item, int32_t device, vp_stream stream = VP_NO_STREAM);
// Waits for the item.
Numbers read(const Item &item);
// Queues mix(-, -) with this salt on the item, between a take and a give-back.
void fill(const Item &item, uint32_t salt, const gpu::Stream &stream, int delay_us = 0);

// A DLPack tensor of the host's, which deletes itself after calling `on_delete`.
DLManagedTensorVersioned *foreign_tensor(uint32_t *data, int64_t length, int32_t device,
                                         std::function<void()> on_delete);

// Launches the kernel for a plugin's call or scope.
vp_status launch(const vp_api *vp, vp_call *call, rig_work work);

class Hook {
public:
    using Function = std::function<vp_status(const rig_event &)>;
    explicit Hook(Function notify);
    Hook(const Hook &) = delete;
    // " hook=ADDRESS"
    std::string attr() const;

private:
    Function function;
    rig_hook hook;
};

// A runtime with the rig loaded.
class Runtime {
public:
    explicit Runtime(vp_runtime_config config = {}, const char *plugin = "plugins/librig.so");
    operator vp_runtime *() const { return handle.get(); }

    Item create(int64_t length, int32_t device) const;
    Item make(const Numbers &numbers, int32_t device = VP_CPU) const;
    vp_memory_stats memory(int32_t device) const;
    void collect(uint32_t flags = VP_COLLECT_WAIT) const;

private:
    std::shared_ptr<vp_runtime> handle;
};

class Op {
public:
    // `text` is "NAME ATTR=VALUE...".
    Op(const Runtime &runtime, const std::string &text, int32_t device);
    // One row; the result goes to `into`, if given.
    Item operator()(const Items &inputs, vp_stream stream = VP_NO_STREAM,
                    const Item &into = nullptr) const;
    operator vp_op *() const { return handle.get(); }

private:
    std::shared_ptr<vp_op> handle;
};

class Graph {
public:
    explicit Graph(const Runtime &runtime);
    // A chain as `vp run` takes it, with one output. If it starts with "x !" it reads an input x.
    Graph(const Runtime &runtime, const std::string &chain);
    operator vp_graph *() const { return handle.get(); }

    vp_link input(const char *name) const;
    vp_link add(const std::string &text, const std::vector<vp_link> &inputs = {}) const;
    void output(vp_link link);

private:
    std::shared_ptr<vp_graph> handle;
    int outputs = 0;
};

class Pipeline {
public:
    Pipeline(const Graph &graph, const char *device, int threads = 2, int batch_size = 4,
             uint32_t flags = 0);
    operator vp_pipeline *() const { return handle.get(); }

    void feed(const Item &item, vp_stream stream = VP_NO_STREAM, uint32_t flags = 0) const;
    void end() const;
    // The items of each output; no outputs at the end of the epoch.
    std::vector<Items> pull_all(vp_stream stream = VP_NO_STREAM) const;
    // The first output's; none at the end of the epoch.
    Items pull(vp_stream stream = VP_NO_STREAM) const;
    // The first output, to the end of the epoch.
    std::vector<Numbers> read_all() const;

private:
    std::shared_ptr<vp_pipeline> handle;
};

} // namespace rig

#endif
