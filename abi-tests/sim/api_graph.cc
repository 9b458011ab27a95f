// The driver's functions for graphs, which here are chains of kernels, and for timing.
#include "entry.h"

namespace sim {

struct Node {
    cu_kernel_node launch;
    std::vector<char> parameters;
};

using Chain = std::vector<Node>;

// Both graphs and executable graphs. A node's handle is its place in the chain, from 1.
static std::map<const void *, Chain> &chains() {
    static auto *all = new std::map<const void *, Chain>;
    return *all;
}

static Chain *find_chain(Entry &entry, const void *handle) {
    auto found = chains().find(handle);
    if (found != chains().end())
        return &found->second;
    entry.misuse(kInvalidHandle, "dead graph");
    return nullptr;
}

static cu_result read_node(Entry &entry, const cu_kernel_node *given, Node *out) {
    if (given->function || !given->kernel || given->params ||
        device_of(given->context) != Entry::device())
        return entry.misuse(kInvalidValue, "node that cannot be simulated");
    *out = {*given, launch_parameters(given->extra)};
    return is_launchable(given->grid, given->block) ? CU_OK : cu_result{kInvalidValue};
}

cu_result GraphCreate(cu_graph *graph, unsigned /*flags*/) {
    SIM_ENTER(kNothing);
    *graph = static_cast<cu_graph>(new_handle());
    chains()[*graph];
    return CU_OK;
}

cu_result GraphAddKernelNode(cu_graph_node *node, cu_graph graph, const cu_graph_node *after,
                             size_t count, const cu_kernel_node *params) {
    SIM_ENTER(kContext);
    Chain *chain = find_chain(entry, graph);
    if (!chain)
        return entry.result;
    if (count > 1 || (count ? reinterpret_cast<size_t>(*after) : 0) != chain->size())
        return entry.misuse(kInvalidValue, "node that does not follow the last");
    Node added;
    if (cu_result result = read_node(entry, params, &added))
        return result;
    chain->push_back(added);
    *node = reinterpret_cast<cu_graph_node>(chain->size()); // NOLINT(performance-no-int-to-ptr)
    return CU_OK;
}

cu_result GraphInstantiateWithFlags(cu_graph_exec *exec, cu_graph graph,
                                    unsigned long long /*flags*/) {
    SIM_ENTER(kContext);
    if (const Chain *chain = find_chain(entry, graph)) {
        *exec = static_cast<cu_graph_exec>(new_handle());
        chains()[*exec] = *chain;
    }
    return entry.result;
}

cu_result GraphExecKernelNodeSetParams(cu_graph_exec exec, cu_graph_node node,
                                       const cu_kernel_node *params) {
    SIM_ENTER(kContext);
    Chain *chain = find_chain(entry, exec);
    if (!chain)
        return entry.result;
    model().stats.node_updates++;
    return read_node(entry, params, &chain->at(reinterpret_cast<size_t>(node) - 1));
}

cu_result GraphLaunch(cu_graph_exec exec, vp_stream stream) {
    SIM_ENTER(kContext);
    const Chain *chain = find_chain(entry, exec);
    for (size_t i = 0; chain && i < chain->size(); i++)
        submit_kernel(entry, stream, (*chain)[i].launch.kernel, (*chain)[i].parameters);
    model().stats.graph_launches++;
    return entry.result;
}

// A capture gives no graph, and destroying that does nothing.
cu_result GraphDestroy(void *graph) {
    SIM_ENTER(kNothing);
    return !graph || chains().erase(graph) ? CU_OK : entry.misuse(kInvalidHandle, "dead graph");
}

cu_result GraphExecDestroy(cu_graph_exec exec) {
    SIM_ENTER(kContext);
    return chains().erase(exec) ? CU_OK : entry.misuse(kInvalidHandle, "dead graph");
}

// Each launch and copy takes a millisecond.
cu_result EventElapsedTime(float *milliseconds, cu_event start, cu_event end) {
    SIM_ENTER(kNothing);
    const Event *first = entry.event(start);
    const Event *last = entry.event(end);
    if (!first || !last)
        return entry.result;
    if (!model().done.covers(first->clock) || !model().done.covers(last->clock))
        return CU_NOT_READY;
    *milliseconds = 0;
    for (size_t queue = kHost + 1; queue < model().streams.size(); queue++)
        *milliseconds += float(last->clock.at(queue)) - float(first->clock.at(queue));
    return CU_OK;
}

} // namespace sim
