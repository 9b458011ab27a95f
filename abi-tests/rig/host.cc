#include "host.h"

#include <algorithm>
#include <numeric>
#include <sstream>

namespace rig {
namespace {

std::vector<std::string> split(const std::string &text) {
    std::vector<std::string> words;
    std::istringstream stream(text);
    for (std::string word; stream >> word;)
        words.push_back(word);
    return words;
}

// "NAME ATTR=VALUE..." as vp_op_create and vp_graph_add take it.
struct Spelling {
    explicit Spelling(const std::string &text) : words(split(text)) {
        values.reserve(words.size());
        for (size_t i = 1; i < words.size(); i++) {
            size_t equals = words[i].find('=');
            words[i].at(equals) = '\0';
            values.push_back(vp_string(words[i].c_str(), words[i].c_str() + equals + 1));
            attrs.push_back(&values.back());
        }
    }

    std::vector<std::string> words;
    std::vector<vp_value> values;
    std::vector<const vp_value *> attrs;
};

} // namespace

vp_error *last_error() {
    static thread_local vp_error error;
    return &error;
}

vp_status must(vp_status status) {
    if (status >= VP_OK)
        return status;
    if (status != last_error()->code)
        throw std::logic_error("the vp_error does not hold status " + std::to_string(status));
    throw Error(*last_error());
}

Error error_of(const std::function<void()> &action) {
    try {
        action();
    } catch (const Error &error) {
        return error;
    }
    return Error({VP_OK, "no error"});
}

Numbers mix(const Numbers &a, uint32_t salt) { return mix(a, Numbers(a.size()), salt); }

Numbers mix(const Numbers &a, const Numbers &b, uint32_t salt) {
    Numbers out(a.size());
    rig_work work = {out.data(), a.data(), b.data(), int32_t(a.size()), salt};
    rig_compute(&work, 0, 1);
    return out;
}

Numbers source_item(int64_t index, int length) {
    Numbers places(length);
    std::iota(places.begin(), places.end(), 0);
    return mix(places, uint32_t(index));
}

std::vector<Numbers> sum(const std::vector<Numbers> &items, size_t segment) {
    std::vector<Numbers> out;
    Numbers total;
    for (size_t i = 0; i < items.size(); i++) {
        total = i % segment ? mix(items[i], total) : mix(items[i]);
        out.push_back(mix(total));
        if ((i + 1) % segment == 0 || i + 1 == items.size())
            out.push_back(total);
    }
    return out;
}

Item own(vp_item *item) { return {item, vp_item_release}; }

uint32_t *data(const Item &item) { return static_cast<uint32_t *>(vp_item_view(item.get())->data); }

int length(const Item &item) { return int(vp_elements(vp_item_view(item.get()))); }

int32_t device(const Item &item) { return vp_item_view(item.get())->device; }

vp_view view_of(uint32_t *data, int64_t length, int32_t device) {
    vp_view view = vp_tensor_view(VP_U32, 1, &length);
    view.data = data;
    view.device = device;
    return view;
}

Item clone(const Item &item, int32_t device, vp_stream stream) {
    vp_item *copy = nullptr;
    MUST(vp_item_clone, item.get(), device, stream, &copy);
    return own(copy);
}

Numbers read(const Item &item) {
    const vp_view *view = vp_item_view(item.get());
    bool is_plain = view->device == VP_CPU && view->strides[view->ndim - 1] == 1;
    Item plain = is_plain ? item : clone(item, VP_CPU);
    MUST(vp_item_take, plain.get(), VP_READ, VP_NO_STREAM);
    if (gpu::sim)
        gpu::sim->host_access(data(plain), length(plain) * sizeof(uint32_t), 0);
    return {data(plain), data(plain) + length(plain)};
}

void fill(const Item &item, uint32_t salt, const gpu::Stream &stream, int delay_us) {
    MUST(vp_item_take, item.get(), VP_WRITE, stream);
    stream.launch({data(item), nullptr, nullptr, length(item), salt, delay_us});
    vp_item_give_back(item.get(), VP_WRITE, stream);
}

DLManagedTensorVersioned *foreign_tensor(uint32_t *data, int64_t length, int32_t device,
                                         std::function<void()> on_delete) {
    struct Foreign {
        int64_t length;
        std::function<void()> on_delete;
        DLManagedTensorVersioned managed{};
    };
    auto *foreign = new Foreign{length, std::move(on_delete)};
    DLManagedTensorVersioned &managed = foreign->managed;
    managed.version = {1, 0};
    managed.manager_ctx = foreign;
    managed.deleter = [](DLManagedTensorVersioned *self) {
        std::unique_ptr<Foreign>(static_cast<Foreign *>(self->manager_ctx))->on_delete();
    };
    DLDevice where = device == VP_CPU ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, device - 1};
    managed.dl_tensor = {data, where, 1, {kDLUInt, 32, 1}, &foreign->length};
    return &managed;
}

vp_status launch(const vp_api *vp, vp_call *call, rig_work work) {
    const void *image = rig_image(gpu::sim != nullptr);
    vp_launch kernel = {sizeof kernel, 0,     image,      RIG_KERNEL, {1},
                        {RIG_THREADS}, &work, sizeof work};
    return vp->launch(call, &kernel);
}

Hook::Hook(Function notify) : function(std::move(notify)) {
    hook.notify = [](void *user, const rig_event *event) {
        return static_cast<Hook *>(user)->function(*event);
    };
    hook.user = this;
}

std::string Hook::attr() const {
    return " hook=" + std::to_string(reinterpret_cast<intptr_t>(&hook));
}

Runtime::Runtime(vp_runtime_config config, const char *plugin) {
    config.size = sizeof config;
    vp_runtime *runtime = nullptr;
    MUST(vp_runtime_create, &config, &runtime);
    handle.reset(runtime, vp_runtime_destroy);
    MUST(vp_plugin_load, runtime, gpu::beside_program(plugin).c_str(), nullptr);
}

Item Runtime::create(int64_t length, int32_t device) const {
    vp_view like = view_of(nullptr, length, VP_CPU);
    vp_item *item = nullptr;
    MUST(vp_item_create, *this, &like, device, &item);
    return own(item);
}

Item Runtime::make(const Numbers &numbers, int32_t device) const {
    Item item = create(int64_t(numbers.size()), VP_CPU);
    MUST(vp_item_take, item.get(), VP_WRITE, VP_NO_STREAM);
    if (gpu::sim)
        gpu::sim->host_access(data(item), numbers.size() * sizeof(uint32_t), 1);
    std::copy(numbers.begin(), numbers.end(), data(item));
    return device == VP_CPU ? item : clone(item, device);
}

vp_memory_stats Runtime::memory(int32_t device) const {
    vp_memory_stats stats = {sizeof stats};
    MUST(vp_memory_get_stats, *this, device, &stats);
    return stats;
}

void Runtime::collect(uint32_t flags) const { vp_memory_collect(*this, flags); }

Op::Op(const Runtime &runtime, const std::string &text, int32_t device) {
    Spelling spelling(text);
    vp_op *op = nullptr;
    MUST(vp_op_create, runtime, spelling.words[0].c_str(), spelling.attrs.data(),
         int32_t(spelling.attrs.size()), device, &op);
    handle.reset(op, vp_op_destroy);
}

Item Op::operator()(const Items &inputs, vp_stream stream, const Item &into) const {
    vp_item *row[VP_MAX_PORTS] = {};
    for (size_t i = 0; i < inputs.size(); i++)
        row[i] = inputs[i].get();
    vp_item *output = into.get();
    MUST(vp_op_call, *this, 1, row, &output, stream);
    return into ? into : own(output);
}

Graph::Graph(const Runtime &runtime) {
    vp_graph *graph = nullptr;
    MUST(vp_graph_create, runtime, &graph);
    handle.reset(graph, vp_graph_destroy);
}

Graph::Graph(const Runtime &runtime, const std::string &chain) : Graph(runtime) {
    const std::string fed = "x ! ";
    bool is_fed = chain.compare(0, fed.size(), fed) == 0;
    vp_link link = is_fed ? input("x") : VP_NO_LINK;
    std::vector<std::string> words = split(chain.substr(is_fed ? fed.size() : 0));
    std::vector<const char *> pointers;
    pointers.reserve(words.size());
    for (const std::string &word : words)
        pointers.push_back(word.c_str());
    MUST(vp_graph_parse, *this, pointers.data(), int32_t(pointers.size()), &link);
    output(link);
}

vp_link Graph::input(const char *name) const {
    vp_link link = VP_NO_LINK;
    MUST(vp_graph_input, *this, name, &link);
    return link;
}

vp_link Graph::add(const std::string &text, const std::vector<vp_link> &inputs) const {
    Spelling spelling(text);
    vp_link link = VP_NO_LINK;
    MUST(vp_graph_add, *this, spelling.words[0].c_str(), spelling.attrs.data(),
         int32_t(spelling.attrs.size()), inputs.data(), int32_t(inputs.size()), &link);
    return link;
}

void Graph::output(vp_link link) {
    MUST(vp_graph_output, *this, ("out" + std::to_string(outputs++)).c_str(), link);
}

Pipeline::Pipeline(const Graph &graph, const char *device, int threads, int batch_size,
                   uint32_t flags) {
    vp_pipeline_config config = {sizeof config, flags, device, threads, batch_size};
    vp_pipeline *pipeline = nullptr;
    MUST(vp_pipeline_create, graph, &config, &pipeline);
    handle.reset(pipeline, vp_pipeline_destroy);
}

void Pipeline::feed(const Item &item, vp_stream stream, uint32_t flags) const {
    vp_item *items[] = {item.get()};
    MUST(vp_pipeline_feed, *this, "x", items, 1, flags, VP_FOREVER, stream);
}

void Pipeline::end() const { MUST(vp_pipeline_end, *this, nullptr); }

std::vector<Items> Pipeline::pull_all(vp_stream stream) const {
    vp_batch *batch = nullptr;
    if (MUST(vp_pipeline_pull, *this, VP_FOREVER, stream, &batch) == VP_END)
        return {};
    std::vector<Items> outputs;
    while (vp_item *const *items = vp_batch_items(batch, int32_t(outputs.size()))) {
        outputs.emplace_back();
        for (int32_t row = 0; row < vp_batch_rows(batch); row++) {
            vp_item_retain(items[row]);
            outputs.back().push_back(own(items[row]));
        }
    }
    vp_batch_release(batch);
    return outputs;
}

Items Pipeline::pull(vp_stream stream) const {
    std::vector<Items> outputs = pull_all(stream);
    return outputs.empty() ? Items() : std::move(outputs[0]);
}

std::vector<Numbers> Pipeline::read_all() const {
    std::vector<Numbers> all;
    for (Items batch; !(batch = pull()).empty(); batch.clear())
        for (const Item &item : batch)
            all.push_back(read(item));
    return all;
}

} // namespace rig
