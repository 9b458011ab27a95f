// A host to build from older and from later headers. Runs the plugin in argv[1].
#include "fence.h"

#include <stdio.h>
#include <vp_abi/host.h>

static vp_status make_pipeline(vp_runtime *runtime, vp_pipeline **pipeline, vp_error *err) {
    const vp_value *amount = FENCED_WHOLE(vp_value, .type = VP_INT, .name = "amount", .i = 10);
    vp_graph *graph;
    vp_link link;
    VP_TRY(vp_graph_create(runtime, &graph, err));
    VP_TRY(vp_graph_input(graph, "x", &link, err));
    VP_TRY(vp_graph_add(graph, "aged.add", &amount, 1, &link, 1, &link, err));
    VP_TRY(vp_graph_output(graph, "y", link, err));
    VP_TRY(vp_pipeline_create(graph, FENCED(vp_pipeline_config, threads, .device = "cpu"), pipeline,
                              err));
    vp_graph_destroy(graph);
    return VP_OK;
}

static vp_status run(const char *plugin, vp_error *err) {
    static int32_t numbers[] = {1, 2};
    vp_runtime *runtime;
    vp_pipeline *pipeline;
    vp_item *item;
    vp_batch *batch;
    VP_TRY(vp_runtime_create(FENCED(vp_runtime_config, device_cap, .host_cap = 1 << 24), &runtime,
                             err));
    VP_TRY(vp_plugin_load(runtime, plugin, NULL, err));
    VP_TRY(make_pipeline(runtime, &pipeline, err));

    const vp_view *view = FENCED_WHOLE(vp_view, .dtype = VP_I32, .ndim = 1, .shape = {2},
                                       .strides = {1}, .data = numbers);
    VP_TRY(vp_item_wrap(runtime, view, NULL, NULL, VP_NO_STREAM, &item, err));
    VP_TRY(vp_pipeline_feed(pipeline, "x", &item, 1, 0, VP_FOREVER, VP_NO_STREAM, err));
    VP_TRY(vp_pipeline_pull(pipeline, VP_FOREVER, VP_NO_STREAM, &batch, err));
    vp_item *sum = vp_batch_items(batch, 0)[0];
    VP_TRY(vp_item_take(sum, VP_READ, VP_NO_STREAM, err));

    // The runtime writes to these two.
    vp_pipeline_stats *stats = FENCED(vp_pipeline_stats, failures, .rows = -1);
    vp_memory_stats *memory = FENCED(vp_memory_stats, in_use, .cap = -1);
    vp_pipeline_get_stats(pipeline, stats, NULL);
    vp_memory_get_stats(runtime, VP_CPU, memory, NULL);
    const int32_t *values = vp_item_view(sum)->data;
    printf("%d %d seen=%d rows=%d cap=%d\n", values[0], values[1],
           (int)vp_item_prop(sum, "seen")->i, (int)stats->rows, (int)memory->cap);

    vp_batch_release(batch);
    vp_item_release(item);
    vp_pipeline_destroy(pipeline);
    vp_runtime_destroy(runtime);
    return VP_OK;
}

int main(int argc, char **argv) {
    vp_error err;
    if (argc == 2 && run(argv[1], &err) == VP_OK)
        return 0;
    puts(argc == 2 ? err.message : "usage: host PLUGIN");
    return 1;
}
