// Saved graphs: the input is a file.
#include "graphs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    vp_graph *graph;
    vp_error err;
    if (accepted(vp_graph_load(graph_runtime(), data, (int64_t)size, &graph, &err), &err)) {
        check_graph(graph);
        vp_graph_destroy(graph);
    }
    return 0;
}
