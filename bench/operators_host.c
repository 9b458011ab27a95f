// The least that a C host does: bench_operators DEVICE JSON runs a saved pipeline to its end.
#include <stdio.h>
#include <string.h>
#include <vp_abi/host.h>

static vp_status run(const char *device, const char *json, vp_error *err) {
    vp_runtime *runtime;
    vp_graph *graph;
    vp_pipeline *pipeline;
    vp_pipeline_config config = {.size = sizeof config, .device = device};
    VP_TRY(vp_runtime_create(NULL, &runtime, err));
    VP_TRY(vp_graph_load(runtime, json, (int64_t)strlen(json), &graph, err));
    VP_TRY(vp_pipeline_create(graph, &config, &pipeline, err));
    for (;;) {
        vp_batch *batch;
        VP_TRY(vp_pipeline_pull(pipeline, VP_FOREVER, VP_NO_STREAM, &batch, err));
        vp_batch_release(batch);
    }
}

int main(int argc, char **argv) {
    vp_error err = {VP_ERR_USAGE, "expected DEVICE JSON"};
    if (argc == 3 && run(argv[1], argv[2], &err) == VP_END)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
